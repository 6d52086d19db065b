/* A truncation runtime on MPFR. Include it in any C or C++ file of the program, and link with -lmpfr.
 *
 * Each operation rounds its operands to the target format and gives the correctly rounded result, with
 * that format's overflow and subnormal numbers. So truncating from 64 to 32 bits is float arithmetic.
 * The target is narrower than the source, so a handle is just the rounded value, and is never freed.
 */
#ifndef ENZYME_FPRT_MPFR_H
#define ENZYME_FPRT_MPFR_H

#include <mpfr.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls appear only after compilation, so nothing may be dropped as unused. */
#define FPRT_EXPORT __attribute__((weak, used))
#define FPRT_FORMAT int64_t exponent, int64_t significand, int64_t mode __attribute__((unused))

/* Rounds `x` into the format's range and clears it. `error` is MPFR's sign of the rounding so far. */
static inline double __enzyme_fprt_finish(mpfr_ptr x, int error, int64_t exponent, int64_t significand) {
  mpfr_exp_t least = mpfr_get_emin(), most = mpfr_get_emax(), limit = (mpfr_exp_t)1 << (exponent - 1);
  mpfr_set_emin(3 - limit - significand);
  mpfr_set_emax(limit);
  mpfr_subnormalize(x, mpfr_check_range(x, error, MPFR_RNDN), MPFR_RNDN);
  mpfr_set_emin(least);
  mpfr_set_emax(most);
  double result = mpfr_get_d(x, MPFR_RNDN);
  mpfr_clear(x);
  return result;
}

static inline double __enzyme_fprt_round(double value, int64_t exponent, int64_t significand) {
  mpfr_t x;
  mpfr_init2(x, significand + 1);
  return __enzyme_fprt_finish(x, mpfr_set_d(x, value, MPFR_RNDN), exponent, significand);
}

/* The body of an operation. `compute` sets r from x[0], x[1], ..., which are the operands after it. */
#define FPRT_BODY(compute, ...)                                                                   \
  {                                                                                               \
    double operands[] = {__VA_ARGS__};                                                            \
    enum { count = sizeof operands / sizeof(double) };                                            \
    mpfr_t r, x[count];                                                                           \
    mpfr_init2(r, significand + 1);                                                               \
    for (int i = 0; i < count; i++) {                                                             \
      mpfr_init2(x[i], significand + 1);                                                          \
      mpfr_set_d(x[i], __enzyme_fprt_round(operands[i], exponent, significand), MPFR_RNDN);       \
    }                                                                                             \
    int error = compute;                                                                          \
    for (int i = 0; i < count; i++)                                                               \
      mpfr_clear(x[i]);                                                                           \
    return __enzyme_fprt_finish(r, error, exponent, significand);                                 \
  }

/* Each shape defines the operation `name` on the type T through MPFR's function `f`. */
#define FPRT_1(T, name, f) FPRT_EXPORT T name(T a, FPRT_FORMAT) FPRT_BODY(mpfr_##f(r, x[0], MPFR_RNDN), a)
#define FPRT_2(T, name, f) \
  FPRT_EXPORT T name(T a, T b, FPRT_FORMAT) FPRT_BODY(mpfr_##f(r, x[0], x[1], MPFR_RNDN), a, b)
#define FPRT_3(T, name, f) \
  FPRT_EXPORT T name(T a, T b, T c, FPRT_FORMAT) FPRT_BODY(mpfr_##f(r, x[0], x[1], x[2], MPFR_RNDN), a, b, c)
#define FPRT_THEN_INT(T, name, f) \
  FPRT_EXPORT T name(T a, int n, FPRT_FORMAT) FPRT_BODY(mpfr_##f(r, x[0], n, MPFR_RNDN), a)
#define FPRT_AFTER_INT(T, name, f) \
  FPRT_EXPORT T name(int n, T a, FPRT_FORMAT) FPRT_BODY(mpfr_##f(r, n, x[0], MPFR_RNDN), a)
#define FPRT_TO_INT(T, name, f) \
  static inline T name##_whole(T a, FPRT_FORMAT) FPRT_BODY(mpfr_##f(r, x[0], MPFR_RNDN), a) \
  FPRT_EXPORT long long name(T a, FPRT_FORMAT) { return (long long)name##_whole(a, exponent, significand, mode); }
#define FPRT_CONVERT(T, name, unused) \
  FPRT_EXPORT T name(T a, FPRT_FORMAT) { return (T)__enzyme_fprt_round(a, exponent, significand); }
#define FPRT_COMPARE(T, name, test)                                                               \
  FPRT_EXPORT bool name(T first, T second, FPRT_FORMAT) {                                         \
    double a = __enzyme_fprt_round(first, exponent, significand);                                 \
    double b = __enzyme_fprt_round(second, exponent, significand);                                \
    return test;                                                                                  \
  }

/* Each spelling defines an operation for double and for float. */
#define FPRT_PAIR(shape, wide, narrow, f) \
  shape(double, __enzyme_fprt_64_52_##wide, f) shape(float, __enzyme_fprt_32_23_##narrow, f)
#define FPRT_OPERATION(shape, name, f) FPRT_PAIR(shape, name, name, f)
#define FPRT_LIBM(shape, name, g) FPRT_PAIR(shape, func_##name, func_##name##f, g)
#define FPRT_INTRINSIC(shape, name, f) FPRT_PAIR(shape, intr_llvm_##name##_f64, intr_llvm_##name##_f32, f)
#define FPRT_BOTH(shape, name, f) FPRT_LIBM(shape, name, f) FPRT_INTRINSIC(shape, name, f)
#define FPRT_ROUNDING(name, f) \
  FPRT_LIBM(FPRT_TO_INT, name, f) FPRT_PAIR(FPRT_TO_INT, intr_llvm_##name##_i64_f64, intr_llvm_##name##_i64_f32, f)

/* MPFR's own lgamma also returns a sign. */
#define mpfr_fprt_lgamma(r, x, rounding) __enzyme_fprt_lgamma(r, x)
static inline int __enzyme_fprt_lgamma(mpfr_ptr r, mpfr_srcptr x) {
  int sign;
  return mpfr_lgamma(r, &sign, x, MPFR_RNDN);
}

FPRT_OPERATION(FPRT_CONVERT, new, )
FPRT_OPERATION(FPRT_CONVERT, const, )
FPRT_OPERATION(FPRT_CONVERT, get, )

FPRT_OPERATION(FPRT_2, binop_fadd, add)
FPRT_OPERATION(FPRT_2, binop_fsub, sub)
FPRT_OPERATION(FPRT_2, binop_fmul, mul)
FPRT_OPERATION(FPRT_2, binop_fdiv, div)
FPRT_OPERATION(FPRT_2, binop_frem, fmod)

FPRT_OPERATION(FPRT_COMPARE, fcmp_oeq, a == b)
FPRT_OPERATION(FPRT_COMPARE, fcmp_ogt, a > b)
FPRT_OPERATION(FPRT_COMPARE, fcmp_oge, a >= b)
FPRT_OPERATION(FPRT_COMPARE, fcmp_olt, a < b)
FPRT_OPERATION(FPRT_COMPARE, fcmp_ole, a <= b)
FPRT_OPERATION(FPRT_COMPARE, fcmp_one, a < b || a > b)
FPRT_OPERATION(FPRT_COMPARE, fcmp_ord, !__builtin_isunordered(a, b))
FPRT_OPERATION(FPRT_COMPARE, fcmp_ueq, !(a < b || a > b))
FPRT_OPERATION(FPRT_COMPARE, fcmp_ugt, !(a <= b))
FPRT_OPERATION(FPRT_COMPARE, fcmp_uge, !(a < b))
FPRT_OPERATION(FPRT_COMPARE, fcmp_ult, !(a >= b))
FPRT_OPERATION(FPRT_COMPARE, fcmp_ule, !(a > b))
FPRT_OPERATION(FPRT_COMPARE, fcmp_une, a != b)
FPRT_OPERATION(FPRT_COMPARE, fcmp_uno, __builtin_isunordered(a, b))

FPRT_BOTH(FPRT_1, sqrt, sqrt)
FPRT_BOTH(FPRT_1, fabs, abs)
FPRT_BOTH(FPRT_1, sin, sin)
FPRT_BOTH(FPRT_1, cos, cos)
FPRT_BOTH(FPRT_1, tan, tan)
FPRT_BOTH(FPRT_1, asin, asin)
FPRT_BOTH(FPRT_1, acos, acos)
FPRT_BOTH(FPRT_1, atan, atan)
FPRT_BOTH(FPRT_1, sinh, sinh)
FPRT_BOTH(FPRT_1, cosh, cosh)
FPRT_BOTH(FPRT_1, tanh, tanh)
FPRT_BOTH(FPRT_1, exp, exp)
FPRT_BOTH(FPRT_1, exp2, exp2)
FPRT_BOTH(FPRT_1, exp10, exp10)
FPRT_BOTH(FPRT_1, log, log)
FPRT_BOTH(FPRT_1, log2, log2)
FPRT_BOTH(FPRT_1, log10, log10)
FPRT_BOTH(FPRT_1, floor, rint_floor)
FPRT_BOTH(FPRT_1, ceil, rint_ceil)
FPRT_BOTH(FPRT_1, trunc, rint_trunc)
FPRT_BOTH(FPRT_1, round, rint_round)
FPRT_BOTH(FPRT_1, roundeven, rint_roundeven)
FPRT_BOTH(FPRT_1, rint, rint_roundeven)
FPRT_BOTH(FPRT_1, nearbyint, rint_roundeven)
FPRT_BOTH(FPRT_2, pow, pow)
FPRT_BOTH(FPRT_2, atan2, atan2)
FPRT_BOTH(FPRT_2, copysign, copysign)
FPRT_BOTH(FPRT_3, fma, fma)

FPRT_LIBM(FPRT_1, cbrt, cbrt)
FPRT_LIBM(FPRT_1, asinh, asinh)
FPRT_LIBM(FPRT_1, acosh, acosh)
FPRT_LIBM(FPRT_1, atanh, atanh)
FPRT_LIBM(FPRT_1, expm1, expm1)
FPRT_LIBM(FPRT_1, log1p, log1p)
FPRT_LIBM(FPRT_1, erf, erf)
FPRT_LIBM(FPRT_1, erfc, erfc)
FPRT_LIBM(FPRT_1, tgamma, gamma)
FPRT_LIBM(FPRT_1, lgamma, fprt_lgamma)
FPRT_LIBM(FPRT_1, j0, j0)
FPRT_LIBM(FPRT_1, j1, j1)
FPRT_LIBM(FPRT_1, y0, y0)
FPRT_LIBM(FPRT_1, y1, y1)
FPRT_LIBM(FPRT_2, hypot, hypot)
FPRT_LIBM(FPRT_2, fdim, dim)
FPRT_LIBM(FPRT_2, fmax, max)
FPRT_LIBM(FPRT_2, fmin, min)
FPRT_LIBM(FPRT_2, fmod, fmod)
FPRT_LIBM(FPRT_2, remainder, remainder)
FPRT_LIBM(FPRT_THEN_INT, ldexp, mul_2si)
FPRT_LIBM(FPRT_THEN_INT, scalbn, mul_2si)
FPRT_LIBM(FPRT_AFTER_INT, jn, jn)
FPRT_LIBM(FPRT_AFTER_INT, yn, yn)

FPRT_INTRINSIC(FPRT_2, maxnum, max)
FPRT_INTRINSIC(FPRT_2, minnum, min)
FPRT_INTRINSIC(FPRT_3, fmuladd, fma)
FPRT_PAIR(FPRT_THEN_INT, intr_llvm_powi_f64_i32, intr_llvm_powi_f32_i32, pow_si)
FPRT_PAIR(FPRT_THEN_INT, intr_llvm_ldexp_f64_i32, intr_llvm_ldexp_f32_i32, mul_2si)

FPRT_ROUNDING(lround, rint_round)
FPRT_ROUNDING(llround, rint_round)
FPRT_ROUNDING(lrint, rint_roundeven)
FPRT_ROUNDING(llrint, rint_roundeven)

#ifdef __cplusplus
}
#endif

#endif
