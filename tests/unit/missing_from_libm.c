// Functions that have a rule but are in few C libraries. Weak, so that the library's own can win.
#define _GNU_SOURCE
#include <complex.h>
#include <math.h>

#define DEFINE(name, parameters, ...) \
  __attribute__((weak)) double name parameters { return __VA_ARGS__; }

static double complex error_function(double complex z) {
  double complex sum = 0, term = z;
  for (int n = 0; n < 40; term *= -z * z / ++n) sum += term / (2 * n + 1);
  return M_2_SQRTPI * sum;
}

double erfinv(double x) {
  double r = 0;
  for (int n = 0; n < 30; n++) r -= (erf(r) - x) * exp(r * r) / M_2_SQRTPI;
  return r;
}

DEFINE(exp2m1, (double x), exp2(x) - 1)
DEFINE(exp10m1, (double x), exp10(x) - 1)
DEFINE(logp1, (double x), log1p(x))
DEFINE(log2p1, (double x), log2(1 + x))
DEFINE(log10p1, (double x), log10(1 + x))
DEFINE(xlogy_jl, (double x, double y), x * log(y))
DEFINE(jl_rem2pi, (double x, int mode), remainder(x, 2 * M_PI))
DEFINE(powr, (double x, double y), pow(x, y))
DEFINE(powi, (double x, int n), pow(x, n))
DEFINE(pown, (double x, long long n), pow(x, n))
DEFINE(compoundn, (double x, long long n), pow(1 + x, n))
DEFINE(rootn, (double x, long long n), copysign(pow(fabs(x), 1.0 / n), x))
DEFINE(rsqrt, (double x), 1 / sqrt(x))
DEFINE(erfi, (double x), cimag(error_function(I * x)))
DEFINE(erfcx, (double x), expl((long double)x * x) * erfcl(x))
DEFINE(sinc, (double x), x ? sin(x) / x : 1)
DEFINE(sincn, (double x), sinc(M_PI * x))
DEFINE(sinpi, (double x), sin(M_PI * x))
DEFINE(cospi, (double x), cos(M_PI * x))
DEFINE(tanpi, (double x), tan(M_PI * x))
DEFINE(asinpi, (double x), asin(x) / M_PI)
DEFINE(acospi, (double x), acos(x) / M_PI)
DEFINE(atanpi, (double x), atan(x) / M_PI)
DEFINE(atan2pi, (double y, double x), atan2(y, x) / M_PI)

double complex cpowi(double complex z, int n) { return n == 2 ? z * z : cpow(z, n); }
double complex cmplx_inv(double complex z) { return 1 / z; }
double complex Faddeeva_erf(double complex z, double error) { return error_function(z); }
double complex Faddeeva_erfc(double complex z, double error) { return 1 - error_function(z); }
double complex Faddeeva_erfi(double complex z, double error) { return -I * error_function(I * z); }

typedef struct { double first, second; } Pair;
typedef struct { double first; long second; } Signed;
Pair __fd_sincos_1(double x) { return (Pair){sin(x), cos(x)}; }
Pair __sincospi_stret(double x) { return (Pair){sinpi(x), cospi(x)}; }
Signed logabsgamma(double x) { return (Signed){lgamma(x), tgamma(x) < 0 ? -1 : 1}; }
