// A quotient that only the unwanted result needs is never computed.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy -enzyme %t.ll -S | FileCheck %s
// RUN: enzympy -enzyme -enzympy-disable=quotients %t.ll -S | FileCheck %s --check-prefix=OFF

// CHECK-LABEL: define {{.*}}@diffe
// CHECK: fdiv
// CHECK-NOT: fdiv
// OFF-LABEL: define {{.*}}@diffe
// OFF-COUNT-2: fdiv
void __enzyme_autodiff(void *, ...);

double ratio(const double *x) { return x[0] / x[1] + x[2]; }
void gradient(double *x, double *dx) { __enzyme_autodiff(ratio, x, dx); }
