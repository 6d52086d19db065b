// Checks `double f(double *x, int n)`, which has parallel regions and may overwrite x. Its gradient on one
// thread must agree with central differences. Both modes must then give the same on 2 and 8, again and again.
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
// Not from <omp.h>, which Debian installs for one version of clang at a time.
void omp_set_num_threads(int), omp_set_max_active_levels(int);
int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_max_threads(void);
typedef struct { void *opaque; } omp_lock_t;
void omp_init_lock(omp_lock_t *), omp_destroy_lock(omp_lock_t *);
void omp_set_lock(omp_lock_t *), omp_unset_lock(omp_lock_t *);
#ifdef __cplusplus
}
#endif

extern int enzyme_const, enzyme_dup, enzyme_out, enzyme_width;
void __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

enum { N = 61 };
typedef double Function(double *x, int n);
typedef void Gradient(double *x, double *dx);
typedef double Slope(double *x, double *dx);

static inline double *point(double *x) {
  for (int i = 0; i < N; i++) x[i] = 0.9 + 0.4 * sin(3.0 * i + 1);
  return x;
}

static inline int differs(const char *name, const char *what, int at, double got, double want, double by) {
  if (fabs(got - want) <= by * (1 + fabs(want))) return 0;
  return printf("%s: %s %d is %.15g, not %.15g\n", name, what, at, got, want), 1;
}

static inline int check(const char *name, Function *f, Gradient *gradient, Slope *slope) {
  double x[N], dx[N], afterwards[N], serial[N] = {0}, want = 0, steepest = 0;
  omp_set_num_threads(1);
  gradient(point(x), serial);
  f(point(afterwards), N);
  for (int i = 0; i < N; i++) {
    point(x)[i] += 1e-6;
    double up = f(x, N);
    point(x)[i] -= 1e-6;
    if (differs(name, "serial derivative", i, serial[i], (up - f(x, N)) / 2e-6, 1e-5)) return 1;
    want += serial[i] * cos(i), steepest = fmax(steepest, fabs(serial[i]));
  }
  if (steepest < 1e-2) return printf("%s is flat, so it tests nothing\n", name), 1;
  const int teams[] = {1, 2, 8}, repeats = getenv("REPEATS") ? atoi(getenv("REPEATS")) : 100;
  for (int round = 0; round < 3 * repeats; round++) {
    omp_set_num_threads(teams[round / repeats]);
    gradient(point(x), (double *)memset(dx, 0, sizeof dx));
    for (int i = 0; i < N; i++)
      if (differs(name, "derivative", i, dx[i], serial[i], 1e-11) ||
          differs(name, "input afterwards", i, x[i], afterwards[i], 1e-11))
        return 1;
    if (round % 10) continue;
    for (int i = 0; i < N; i++) dx[i] = cos(i);
    if (differs(name, "slope on team", teams[round / repeats], slope(point(x), dx), want, 1e-11)) return 1;
  }
  return 0;
}

#define CASE(f)                                                                                  \
  static double f(double *x, int n);                                                             \
  static void f##_gradient(double *x, double *dx) { __enzyme_autodiff((void *)f, x, dx, (int)N); } \
  static double f##_slope(double *x, double *dx) { return __enzyme_fwddiff((void *)f, x, dx, (int)N); } \
  static double f(double *x, int n)

#define CHECK(f) check(#f, f, f##_gradient, f##_slope)
