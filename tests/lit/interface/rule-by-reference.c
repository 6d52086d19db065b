// A rule that takes a float by address gets the expected signature, whatever its registration says.
// RUN: %clang -S -emit-llvm %s -o - | not enzympy -enzyme -S 2>&1 | FileCheck %s
// CHECK: @augmented has the wrong signature for the augmented rule of @g: expected `{{.*}} (double)`

double __enzyme_autodiff(void *, ...);
double g(double x) { return x * x; }
double augmented(double *x, double *dx) { return g(*x); }
void reverse(double *x, double *dx, double seed) { *dx += 2 * *x * seed; }
void *__enzyme_register_gradient[] = {g, augmented, reverse, "byref_0"};
double slope(double x) { return __enzyme_autodiff(g, x); }
