// The functions of libm that are linear or constant between their jumps.
#include "../check.h"

double choices(const double *x, int n) {
  return fabs(x[0]) * fmax(x[1], x[2]) + fmin(x[0], x[2]) + fdim(x[1], x[0]) * copysign(x[2], x[0]);
}

double remainders(const double *x, int n) {
  double whole, fraction = modf(x[1], &whole);
  int exponent;
  double mantissa = frexp(x[2], &exponent);
  return fmod(x[1], x[0]) * remainder(x[2], x[0]) + fraction * whole +
         ldexp(mantissa, n) * scalbn(x[0], exponent);
}

double roundings(const double *x, int n) {
  return x[0] * floor(x[1]) + x[1] * ceil(x[2]) +
         x[2] * (trunc(x[0]) + round(x[1]) + rint(x[2]) + lround(x[1]));
}

int main(void) {
  return CHECK(choices, -0.7, 2.3, 5.2) | CHECK(choices, 3.1, 2.3, -1.2) | CHECK(remainders, -0.7, 2.3, 5.2) |
         CHECK(roundings, -1.7, 2.3, 5.2);
}
