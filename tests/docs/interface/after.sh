test "$(enzympy -enzyme dot.ll -run)" = "3 4"
enzympy-c++ -std=c++17 others.cpp
./a.out
