// The reverse sweep takes `exp` from the tape, in one reservation for the loop.
// RUN: %clang -O1 -S -emit-llvm %s -o - | enzympy -enzyme -O0 -S | FileCheck %s
// CHECK-LABEL: define internal {{.*}} @augmented_enzympy.root
// CHECK:         call ptr @enzympy.tape.allocate(
// CHECK-NOT:     @enzympy.tape.allocate(
// CHECK:         call {{.*}}@{{(llvm.)?}}exp
// CHECK-NOT:     {{@(llvm.)?exp|@enzympy.tape.allocate}}
// CHECK:         ret
void __enzyme_autodiff(void *, ...);
double exp(double);

void exponentials(const double *x, double *y, long n) {
  for (long i = 0; i < n; i++) y[i] = exp(x[i]);
}

void gradient(double *x, double *dx, double *y, double *dy, long n) {
  __enzyme_autodiff(exponentials, x, dx, y, dy, n);
}
