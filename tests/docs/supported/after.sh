./rosenbrock | grep -F '[1.0000, 1.0000, 1.0000]'
./heat | grep gradient
flang-22 -S -emit-llvm fragment.f90
enzympy -enzyme fragment.ll -o differentiated.ll
flang-22 differentiated.ll enzyme.o
./a.out
rustc --edition=2021 -O -Clinker=enzympy-cc -Clinker-plugin-lto fragment.rs
./fragment
