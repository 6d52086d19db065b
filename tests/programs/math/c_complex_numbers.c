// C's _Complex: the multiplication and division helpers, and the transcendental functions.
#include <complex.h>

#include "../check.h"

double impedance(const double *x, int n) {
  double complex z = x[0] + I * x[1], w = conj(z) * z / (z + I * x[2]);
  double complex waves = cexp(w) + clog(z) * csqrt(w) + cpow(z, w) + csin(z) * ccos(w) + ctanh(z);
  return cabs(waves) + carg(w) * cimag(waves);
}

int main(void) { return CHECK(impedance, 0.8, -0.3, 1.1); }
