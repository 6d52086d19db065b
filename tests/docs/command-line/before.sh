cp examples/projectile.c model.c
clang -O2 -S -emit-llvm model.c -o in.ll
echo 'int library;' | clang -c -emit-llvm -x c - -o library.bc
