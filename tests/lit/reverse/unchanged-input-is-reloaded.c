// Memory that nothing overwrites needs no tape, and its adjoint loop is vectorised.
// RUN: %clang --target=x86_64-linux-gnu -O1 -S -emit-llvm %s -o - | enzympy -enzyme -S > %t.ll
// RUN: FileCheck %s < %t.ll
// RUN: not grep -q tape %t.ll
// CHECK-LABEL: define internal void @diffedot(
// CHECK:         store <2 x double>
void __enzyme_autodiff(void *, ...);

double dot(const double *x, const double *y, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

void gradient(double *x, double *dx, double *y, double *dy, long n) { __enzyme_autodiff(dot, x, dx, y, dy, n); }
