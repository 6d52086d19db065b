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

// Between the steps the number is subnormal, and the last exponent shares no byte with the mantissa.
double new_exponents(const double *x, int n) {
  uint64_t mantissa = (UINT64_C(1) << 52) - 1, sign = (uint64_t)n << 62 & SIGN;
  double in_steps = real(((bits(x[0]) & mantissa) | sign) ^ bits(1.0));
  return in_steps * real((bits(x[1]) & mantissa) | bits(2.0));
}

double blend(const double *x, int n) {
  uint64_t mask = -(uint64_t)(x[0] < x[1]);
  return sin(real((bits(x[0]) & mask) | (bits(x[1]) & ~mask)));
}

// LLVM makes an integer maximum and minimum of these.
double clamped(const double *x, int n) {
  int64_t b = bits(x[0]), limit = bits(x[1]);
  b &= ~(b >> 63);
  return sin(real(b < limit ? b : limit)) * x[1] + x[0];
}

double other_byte_order(const double *x, int n) {
  static uint64_t wire[8];
  double sum = 0;
  for (int i = 0; i < n; i++) wire[i] = __builtin_bswap64(bits(x[i] * x[0]));
  for (int i = 0; i < n; i++) sum += sin(real(__builtin_bswap64(wire[i])));
  return sum;
}

// The argument reductions of musl and fdlibm work on the high word alone.
static int32_t high(double v) { return bits(v) >> 32; }
static double with_high(double v, uint32_t word) { return real((uint64_t)word << 32 | (uint32_t)bits(v)); }

double musl_log(const double *x, int n) {
  double v = x[0] * x[1];
  uint32_t hx = high(v);
  int k = 0;
  if (hx < 0x00100000) k -= 54, v *= 0x1p54, hx = high(v);
  hx += 0x3ff00000 - 0x3fe6a09e;
  k += (int)(hx >> 20) - 0x3ff;
  return log(with_high(v, (hx & 0xfffff) + 0x3fe6a09e)) + k * M_LN2;
}

double fdlibm_log(const double *x, int n) {
  int32_t hx = high(x[0]), k = (hx >> 20) - 1023;
  hx &= 0xfffff;
  int32_t i = (hx + 0x95f64) & 0x100000;
  return x[0] * (log(with_high(x[0], hx | (i ^ 0x3ff00000))) + (k + (i >> 20)) * M_LN2);
}

double fdlibm_scaling(const double *x, int n) {
  int32_t hx = high(x[0]), k = ((hx & 0x7ff00000) >> 20) + n;
  double scaled = with_high(x[0], (hx & 0x800fffff) | k << 20), y = sin(x[1]);
  double signed_like = with_high(x[0], (hx & 0x7fffffff) | (high(y) & 0x80000000));
  return scaled * with_high(y, high(y) + (n << 20)) + signed_like;
}

int main(void) {
  return CHECK(signs, -0.3, 0.9, 1.4) | CHECK(signs, 0.3, -0.9, 1.4) | CHECK(exponents, -0.3, 5.9) |
         CHECK(blend, 0.3, 0.9) | CHECK(blend, 1.3, 0.9) | CHECK(musl_log, 5.1, 0.9) |
         CHECK(musl_log, 0.3, 1.3) | CHECK(fdlibm_log, 5.1) | CHECK(fdlibm_log, 0.23) |
         CHECK(fdlibm_scaling, -0.3, 0.9) | CHECK(fdlibm_scaling, 7.3, -0.9) |
         CHECK(new_exponents, 0.3, 5.9) | CHECK(clamped, -0.3, 0.9) | CHECK(clamped, 0.3, 0.9) |
         CHECK(clamped, 1.3, 0.9) | CHECK(other_byte_order, 0.3, 0.9, -0.4);
}
