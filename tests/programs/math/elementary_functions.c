// The smooth functions of libm, as a compiler emits them: calls, intrinsics, or rewritten powers.
#include "../check.h"

double circular(const double *x, int n) {
  return sin(x[0]) * cos(x[0]) + tan(x[1]) + asin(x[0]) * acos(x[1]) + atan(x[2]) + atan2(x[1], -x[2]);
}

double hyperbolic(const double *x, int n) {
  return sinh(x[0]) * cosh(x[1]) + tanh(x[2]) + asinh(x[1]) * acosh(x[2]) + atanh(x[0]);
}

double exponential(const double *x, int n) {
  return exp(x[0]) * exp2(x[1]) + expm1(x[1]) + pow(10, x[0]) + log(x[2]) * log2(x[0]) +
         log10(x[2]) * log1p(x[1]);
}

double powers(const double *x, int n) {
  return pow(x[2], x[1]) + pow(x[1], 3) + pow(x[0], n) + pow(x[0], -0.5) + sqrt(x[2]) * cbrt(x[1]) +
         hypot(x[0], x[1]) + fma(x[0], x[1], x[2]) + __builtin_powi(x[2], n);
}

int main(void) {
  return CHECK(circular, 0.3, -0.6, 1.7) | CHECK(hyperbolic, 0.3, -0.6, 1.7) |
         CHECK(exponential, 0.3, -0.6, 1.7) | CHECK(powers, 0.3, -0.6, 1.7);
}
