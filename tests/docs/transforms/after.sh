sed '/^$/,$d' dense.txt > callbacks.h
sed '1,/^$/d' dense.txt > request.h
enzympy-cc all.c -lmpfr
./a.out
