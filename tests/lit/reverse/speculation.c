// Scalar products run without masks, and again with them only if a NaN comes out.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy %t.ll -enzyme -O0 -S | FileCheck %s
// RUN: enzympy %t.ll -enzyme -run && enzympy %t.ll -enzyme -enzympy-disable=speculation -run
// CHECK: fcmp uno
void __enzyme_autodiff(void *, ...);

void products(const double *restrict x, double *restrict y) {
  y[0] = x[0] * x[1] * x[2];
  y[1] = x[0] * x[3] * x[1];
}

int main(void) {
  double x[4] = {2, 3, 5, __builtin_inf()}, dx[4] = {0}, y[2], dy[2] = {1, 0};
  __enzyme_autodiff(products, x, dx, y, dy);
  return dx[0] != 15 || dx[1] != 10 || dx[2] != 6 || dx[3] != 0;
}
