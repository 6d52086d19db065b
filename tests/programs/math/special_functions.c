// Gamma, error and Bessel functions, and sincos with its results through pointers.
#define _GNU_SOURCE
#include "../check.h"

double gamma_family(const double *x, int n) { return lgamma(x[0]) * tgamma(x[1]) + erf(x[0]) * erfc(x[1]); }

double bessel(const double *x, int n) {
  return j0(x[0]) * j1(x[1]) + y0(x[1]) * y1(x[0]) + jn(n, x[0]) * yn(n + 1, x[1]);
}

double polar(const double *x, int n) {
  double s, c;
  sincos(x[0] * x[1], &s, &c);
  return s * x[0] + c;
}

int main(void) {
  return CHECK(gamma_family, 0.4, 3.6) | CHECK(gamma_family, -1.3, -0.6) | CHECK(gamma_family, 25.0, 1.2) |
         CHECK(bessel, 0.8, 3.6) | CHECK(polar, 0.8, 3.6);
}
