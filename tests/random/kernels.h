// Checks the `kernel` of a program from kernels.py in three modes, at several sizes and overlaps.
#include <initializer_list>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef REAL
#define REAL double
#endif
typedef REAL Real;

// The value is rounded as the kernel's own, so that both take the same branches.
struct Dual {
  Real v;
  double d;
  Dual(Real v = 0, double d = 0) : v(v), d(d) {}
};
static Dual operator+(Dual a, Dual b) { return {a.v + b.v, a.d + b.d}; }
static Dual operator-(Dual a, Dual b) { return {a.v - b.v, a.d - b.d}; }
static Dual operator-(Dual a) { return {-a.v, -a.d}; }
static Dual operator*(Dual a, Dual b) { return {a.v * b.v, a.d * b.v + a.v * b.d}; }
static Dual operator/(Dual a, Dual b) { return {a.v / b.v, (a.d - a.v / b.v * b.d) / b.v}; }
static void operator+=(Dual &a, Dual b) { a = a + b; }
static void operator-=(Dual &a, Dual b) { a = a - b; }

// Rounding may decide a close call, and then there is nothing to compare.
static bool was_close;
static bool operator>(Dual a, Dual b) {
  was_close |= a.d != b.d && __builtin_fabs(a.v - b.v) < (sizeof(Real) == 4 ? 1e-4 : 1e-11);
  return a.v > b.v;
}

#define FUNCTION(name, slope)                                            \
  static double name(double x) { return __builtin_##name(x); }           \
  static float name(float x) { return __builtin_##name##f(x); }          \
  static Dual name(Dual a) {                                             \
    double x = a.v;                                                      \
    return {name(a.v), a.d * (slope)};                                   \
  }
FUNCTION(sin, __builtin_cos(x))
FUNCTION(cos, -sin(x))
FUNCTION(tanh, 1 - tanh(x) * tanh(x))
FUNCTION(atan, 1 / (1 + x * x))
FUNCTION(exp, exp(x))
FUNCTION(log, 1 / x)
FUNCTION(sqrt, 0.5 / sqrt(x))
FUNCTION(erf, 1.1283791670955126 * exp(-x * x))
FUNCTION(fabs, a > Dual(0) ? 1 : -1)
static Real pow(Real x, double y) { return __builtin_pow(x, y); }
static Dual pow(Dual a, double y) { return {pow(a.v, y), a.d * y * __builtin_pow(a.v, y - 1)}; }
static Real fmax(Real a, Real b) { return __builtin_fmax(a, b); }
static Dual fmax(Dual a, Dual b) { return a > b ? a : b; }
template <class T> static T sq(T x) { return x * x; }
template <class T> static T descend(const T *a, int n) { return n ? sin(*a + descend(a + 1, n - 1)) : T(1); }

template <class T> T kernel(int n, int m, T *x, T *y, const Real *c, const int *at);

extern int enzyme_const, enzyme_dup, enzyme_primal_return;
void __enzyme_autodiff(void *, ...);
Real __enzyme_autodiff_value(void *, ...);
Real __enzyme_fwddiff(void *, ...);

// Behind a pointer, an array may turn out to have no shadow.
#if SEED % 5 < 2
#define POINTER(array) std::initializer_list<Real *>{array}.begin()
static Real requested(int n, int m, Real **x, Real **y, const Real *c, const int *at) {
  return kernel(n, m, *x, *y, c, at);
}
#else
#define POINTER(array) array
#define requested kernel<Real>
#endif

static Real draw() { return 2 * drand48() - 1; }

static void expect(bool holds, const char *what, int n, int shift, double got, double wanted) {
  if (holds) return;
  printf("%s at n = %d, shift %d: %.17g, not %.17g\n", what, n, shift, got, wanted);
  exit(1);
}

// y starts `shift` elements after x in one block, or has a block of its own if that is negative.
__attribute__((noinline)) static void check(int n, int m, int shift) {
  const int size = 4 * n + 8, total = shift < 0 ? 2 * size : size + shift, y = total - size;
  auto array = [](int count) { return (Real *)calloc(count, sizeof(Real)); };
  Real *start = array(total), *way = array(total), *seed = array(total), *c = array(size);
  Real *plain = array(total), *data = array(total), *shadow = array(total);
  Dual *duals = new Dual[total];
  int *at = (int *)malloc(n * sizeof(int));
  for (int i = 0; i < total; i++) duals[i] = {plain[i] = start[i] = draw(), way[i] = draw()}, seed[i] = draw();
  for (int i = 0; i < size; i++) c[i] = draw();
  for (int i = 0; i < n; i++) at[i] = lrand48() % n;

  was_close = false;
  Real value = kernel(n, m, plain, plain + y, c, at);
  double wanted = kernel(n, m, duals, duals + y, c, at).d, scale = 1 + fabs(wanted);
  for (int i = 0; i < total; i++) wanted += seed[i] * duals[i].d, scale += fabs(duals[i].d);
  for (int mode = SEED % 2; mode < 3 && !was_close && scale < 1e5; mode += 2 - SEED % 2) {
    memcpy(data, start, total * sizeof(Real));
    memcpy(shadow, mode == 2 ? way : seed, total * sizeof(Real));
#define ARGUMENTS \
  n, m, enzyme_dup, POINTER(data), POINTER(shadow), enzyme_dup, POINTER(data + y), POINTER(shadow + y), \
      enzyme_const, c, enzyme_const, at
    double got = 0;
    if (mode == 2) {
      got = __enzyme_fwddiff((void *)requested, ARGUMENTS);
    } else if (SEED % 2) {
      Real own = __enzyme_autodiff_value((void *)requested, enzyme_primal_return, ARGUMENTS);
      expect(own == value, "the result", n, shift, own, value);
    } else {
      __enzyme_autodiff((void *)requested, ARGUMENTS);
    }
    for (int i = 0; i < total; i++) {
      got += shadow[i] * (mode == 2 ? seed : way)[i], scale += fabs(shadow[i]);
      expect(data[i] == plain[i], "an element", n, shift, data[i], plain[i]);
    }
    // A sum that nobody sees may be reordered, and the sine of a long one magnifies the difference.
    bool is_near = fabs(got - wanted) < scale * (sizeof(Real) == 4 ? 2e-4 : 1e-8);
    expect(is_near, mode == 2 ? "the tangent" : "the gradient", n, shift, got, wanted);
  }
  for (Real *each : {start, way, seed, c, plain, data, shadow}) free(each);
  free(at);
  delete[] duals;
}

int main() {
  for (int n : {3, 8, 13, 16, 29})
    for (int shift : {-1, -1, 0, 1, 5, 20}) check(n, 1 + lrand48() % (n < 7 ? n : 7), shift);
}
