// A rule runs once for each direction, which would repeat an update, so the body is used.
// RUN: %clang -g -S -emit-llvm %s -o - | enzympy -enzyme -run 2>&1 | FileCheck %s
// CHECK: warning: @square may update memory in place
// CHECK: 9 6 12

int printf(const char *, ...), enzyme_width;
void __enzyme_fwddiff(void *, ...);
void square(double *x) { *x *= *x; }
void rule(double *x, double *dx) { *dx *= 2 * *x, square(x); }
void *__enzyme_register_derivative[] = {square, rule};
int main(void) {
  double x = 3, a = 1, b = 2;
  __enzyme_fwddiff(square, enzyme_width, 2, &x, &a, &b);
  printf("%g %g %g\n", x, a, b);
}
