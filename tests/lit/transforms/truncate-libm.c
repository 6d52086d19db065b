// The MPFR runtime rounds each function of libm correctly, whether it arrives as a call or an intrinsic.
// RUN: for flags in -O0 "-O2 -fno-math-errno"; do \
// RUN:   %clang $flags -Wall -Wextra -Werror -I %S/../../../enzympy/include -S -emit-llvm %s -o - \
// RUN:   | enzympy -enzyme -o %t.ll && %clang %t.ll -lmpfr -lm -o %t && %t || exit 1; done
#define _GNU_SOURCE
#include "Inputs/expect.h"
#include <enzyme/fprt/mpfr.h>

typedef void Kernel(double, double, int, double *);
Kernel *__enzyme_truncate_op_func(Kernel *, int, int);

void all(double x, double y, int n, double *out) {
  double results[] = {
      sqrt(x),    fabs(x),     sin(x),       cos(x),       tan(x),      asin(x),        acos(x),
      atan(x),    sinh(x),     cosh(x),      tanh(x),      exp(x),      exp2(x),        exp10(x),
      log(x),     log2(x),     log10(x),     floor(y),     ceil(y),     trunc(y),       round(y),
      rint(y),    nearbyint(y), roundeven(y), pow(x, y),   atan2(x, y), copysign(x, y), fma(x, y, y),
      cbrt(x),    asinh(x),    acosh(-y),    atanh(x),     expm1(x),    log1p(x),       erf(x),
      erfc(x),    tgamma(x),   lgamma(y),    j0(x),        j1(x),       y0(x),          y1(x),
      jn(n, x),   yn(n, x),    hypot(x, y),  fdim(x, y),   fmax(x, y),  fmin(x, y),     fmod(y, x),
      lround(y),  llround(y),  lrint(y),     llrint(y),    ldexp(x, n), scalbn(x, n),   remainder(y, x),
  };
  for (unsigned i = 0; i < sizeof results / sizeof *results; i++)
    out[i] = results[i];
}

int main(void) {
  double exact[64] = {0}, truncated[64] = {0};
  all(0.7f, -2.5, 3, exact);
  __enzyme_truncate_op_func(all, 64, 32)(0.7, -2.5, 3, truncated);
  for (int i = 0; i < 64; i++)
    expect_within(i, truncated[i], (float)exact[i], 0);
}
