// Batching and truncation nest with differentiation, either way round.
// RUN: %clang -O1 -I %S/../../../enzympy/include -S -emit-llvm %s -o - | enzympy -enzyme -filetype=obj -o %t.o
// RUN: %clang %t.o -lmpfr -lm -o %t && %t
#include "Inputs/expect.h"
#include <enzyme/fprt/mpfr.h>

extern int enzyme_width;
typedef struct { double a, b; } Two;
typedef double Function(double);
Two __enzyme_batch(void *, ...);
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
Function *__enzyme_truncate_op_func(Function *, ...);

double f(double x) { return sin(x) * x / 3; }
double exact_slope(double x) { return (cos(x) * x + sin(x)) / 3; }
double slope(double x) { return __enzyme_autodiff(f, x); }
double product(double x) {
  Two y = __enzyme_batch(f, enzyme_width, 2, x, 2 * x);
  return y.a * y.b;
}
__attribute__((noinline, annotate("enzyme_inactive"))) double frozen(double x) { return x * x; }
double partly_frozen(double x) { return x * frozen(x); }
double frozen_lane(double x) { return __enzyme_batch(partly_frozen, enzyme_width, 2, 1.0, x).b; }
double coarse(double x) { return __enzyme_truncate_op_func(f, 64, 32)(x); }

int main(void) {
  CLOSE(__enzyme_batch(slope, enzyme_width, 2, 0.3, 0.7).b, exact_slope(0.7));
  double wanted = exact_slope(0.3) * f(0.6) + 2 * f(0.3) * exact_slope(0.6);
  CLOSE(__enzyme_autodiff(product, 0.3), wanted);
  CLOSE(__enzyme_fwddiff(product, 0.3, 1.0), wanted);

  // What a function was registered as still holds.
  SAME(__enzyme_autodiff(frozen_lane, 3.0), 9);
  SAME(__enzyme_autodiff(__enzyme_truncate_op_func(partly_frozen, 64, 32), 3.0), 9);

  // The rules are exact, and are applied to the truncated values.
  wanted = (cos(0.3) * 0.3 + (float)sin(0.3f)) / 3;
  CLOSE(__enzyme_autodiff(coarse, 0.3), wanted);
  CLOSE(__enzyme_fwddiff(__enzyme_truncate_op_func(f, 64, 32), 0.3, 1.0), wanted);
  SAME(__enzyme_batch(coarse, enzyme_width, 2, 0.7, 0.3).b, (float)sin(0.3f) * 0.3f / 3);
  double truncated = __enzyme_truncate_op_func(slope, 64, 32)(0.3);
  SAME(truncated, (float)truncated);
  expect_within(__LINE__, truncated, exact_slope(0.3), 1e-6);
}
