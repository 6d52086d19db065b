// Each function of libm that takes and gives doubles, in a loop that test_random.py has widened.
#define _GNU_SOURCE
#include "../programs/check.h"

#define EACH(DO)                                                                                          \
  DO(sin(a)) DO(tan(a)) DO(asin(a)) DO(acos(a)) DO(atan2(a, b)) DO(sinh(a)) DO(asinh(a)) DO(acosh(a + 1)) \
  DO(exp2(a)) DO(exp10(a)) DO(expm1(a)) DO(log2(a)) DO(log1p(a)) DO(pow(a, b)) DO(cbrt(a))                \
  DO(hypot(a, b)) DO(copysign(a, -b)) DO(fdim(a, b)) DO(fmin(a, b)) DO(fmod(3 * a, b)) DO(fma(a, b, a))   \
  DO(erfc(a)) DO(lgamma(a - 0.5)) DO(tgamma(a)) DO(j1(a)) DO(y0(a)) DO(a * round(9 * b))

#define ADD(term) sum += term;

double all(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    double a = x[i], b = x[n - 1 - i];
    EACH(ADD)
  }
  return sum;
}

volatile int ten = 10;
double some(const double *x, int n) { return all(x, ten); }

int main(void) { return CHECK(some, 0.21, 0.77, 0.35, 0.64, 0.43, 0.59, 0.28, 0.86, 0.31, 0.69); }
