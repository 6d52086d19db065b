// Checks `double f(const double *x, int n)` in both modes against central differences:
//
//   double f(const double *x, int n) { return x[0] * sin(x[1]); }
//   int main(void) { return CHECK(f, 0.3, 1.2) | CHECK(f, -2.0, 0.5); }
//
// Every check prints what is wrong and yields 1, or yields 0. A program that computes in float
// defines a wider STEP and TOLERANCE first.
#pragma once

#include <math.h>
#include <stdio.h>

#ifndef STEP
#define STEP 1e-6
#endif
#ifndef TOLERANCE
#define TOLERANCE 1e-6
#endif

typedef struct { double value, slope; } Tangent;

extern int enzyme_const, enzyme_out, enzyme_dup, enzyme_dupnoneed, enzyme_primal_return;
void __enzyme_autodiff(void *, ...);
double __enzyme_autodiff_value(void *, ...);
double __enzyme_fwddiff(void *, ...);
Tangent __enzyme_fwddiff_tangent(void *, ...);

static inline int differs_within(double tolerance, const char *what, double got, double want) {
  if (isfinite(want) && fabs(got - want) <= tolerance * (1 + fabs(want))) return 0;
  printf("%s: got %.12g, want %.12g\n", what, got, want);
  return 1;
}

#define EXPECT(got, want) differs_within(TOLERANCE, #got, got, want)

// Derivatives add to a shadow, so the gradient starts from this and not from zero.
#define EARLIER_GRADIENT 0.25

// A macro, because an entry point must be given its function by name.
#define CHECK(f, ...)                                                                                  \
  ({                                                                                                   \
    const double point[] = {__VA_ARGS__};                                                              \
    enum { count = sizeof point / sizeof *point };                                                     \
    double input[count], gradient[count], unit[count] = {0};                                           \
    Tangent forward[count];                                                                            \
    for (int i = 0; i < count; i++) input[i] = point[i], gradient[i] = EARLIER_GRADIENT;               \
    double value = __enzyme_autodiff_value((void *)f, enzyme_primal_return, enzyme_dup, input,         \
                                           gradient, enzyme_const, (int)count);                        \
    for (int i = 0; i < count; i++) {                                                                  \
      unit[i] = 1;                                                                                     \
      forward[i] = __enzyme_fwddiff_tangent((void *)f, enzyme_primal_return, enzyme_dup, input, unit,  \
                                            enzyme_const, (int)count);                                 \
      unit[i] = 0;                                                                                     \
    }                                                                                                  \
    compare_with_differences(#f "(" #__VA_ARGS__ ")", f, count, point, input, value, gradient, forward); \
  })

static inline int compare_with_differences(const char *call, double (*f)(const double *, int), int n,
                                           const double *point, double *x, double value,
                                           const double *gradient, const Tangent *forward) {
  // Not zero, because the compiler may fuse a multiplication and an addition in only one copy of f.
  const double rounding = TOLERANCE * TOLERANCE;
  double plain = f(point, n), steepest = 0;
  int any_bad = 0;
  for (int i = 0; i < n; i++) {
    int bad = differs_within(0, "input afterwards", x[i], point[i]);
    x[i] = point[i] + STEP;
    double up = f(x, n);
    x[i] = point[i] - STEP;
    double slope = (up - f(x, n)) / (2 * STEP);
    x[i] = point[i];
    steepest = fmax(steepest, fabs(slope));
    bad |= differs_within(TOLERANCE, "reverse derivative", gradient[i] - EARLIER_GRADIENT, slope);
    bad |= differs_within(TOLERANCE, "forward derivative", forward[i].slope, slope);
    bad |= differs_within(rounding, "reverse primal", value, plain);
    bad |= differs_within(rounding, "forward primal", forward[i].value, plain);
    if (bad) printf("  for x[%d] in %s\n", i, call);
    any_bad |= bad;
  }
  if (steepest < 100 * TOLERANCE) return printf("%s is flat, so it tests nothing\n", call), 1;
  return any_bad;
}
