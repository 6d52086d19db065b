// Absolute value, sign transfer, scaling and a branch-free choice, all done on the bits.
#include <stdint.h>

#include "../check.h"

#define SIGN (UINT64_C(1) << 63)
typedef union { double real; uint64_t bits; } Pun;

static uint64_t bits(double v) { return (Pun){.real = v}.bits; }
static double real(uint64_t b) { return (Pun){.bits = b}.real; }

double signs(const double *x, int n) {
  double magnitude = real(bits(x[0]) & ~SIGN);
  return magnitude * real(bits(x[1]) | SIGN) + real(bits(x[2]) ^ (bits(x[0]) & SIGN));
}

double exponents(const double *x, int n) {
  double scaled = real(bits(x[0]) + ((uint64_t)n << 52));
  double mantissa = real((bits(x[1]) & ((UINT64_C(1) << 52) - 1)) | bits(1.0));
  int exponent = (int)(bits(x[1]) >> 52 & 0x7ff) - 1023;
  return scaled * (log(mantissa) + exponent * log(2));
}

double blend(const double *x, int n) {
  uint64_t mask = -(uint64_t)(x[0] < x[1]);
  return sin(real((bits(x[0]) & mask) | (bits(x[1]) & ~mask)));
}

int main(void) {
  return CHECK(signs, -0.3, 0.9, 1.4) | CHECK(signs, 0.3, -0.9, 1.4) | CHECK(exponents, -0.3, 5.9) |
         CHECK(blend, 0.3, 0.9) | CHECK(blend, 1.3, 0.9);
}
