// A sum over recursive calls needs the tape of one call only, unless its adjoint depends on its value.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll && enzympy -enzyme -O0 %t.ll -S | FileCheck %s
// RUN: enzympy -enzyme -O0 -enzympy-disable=fusion,checkpoints %t.ll -S | FileCheck %s --check-prefix=OFF
// RUN: %clang -O1 -DSQUARED -S -emit-llvm %s -o %t.ll
// RUN: enzympy -enzyme -O0 -enzympy-disable=checkpoints %t.ll -S | FileCheck %s --check-prefix=OFF

// CHECK: call void @enzympy.tape.rewind
// OFF-NOT: @enzympy.tape.rewind
void __enzyme_autodiff(void *, ...);

static double tree(const double *x, int n) { return n < 2 ? *x : tree(x, n / 2) * tree(x + n / 2, n - n / 2); }

double mean(const double *x, int n) {
  double total = 0;
  for (int i = 1; i <= n; i++) total += tree(x, i);
#ifdef SQUARED
  total *= total;
#endif
  return total / n;
}
void gradient(double *x, double *dx, int n) { __enzyme_autodiff(mean, x, dx, n); }
