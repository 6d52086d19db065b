// Points where a partial formula divides by zero or takes log(0), though the function is smooth, and
// ties, where the choice of operand must not lose or double the derivative.
#include "../check.h"

double zero_base(const double *x, int n) { return pow(x[0], n) + pow(x[0], n - 1) + pow(x[0], n - 2) * x[1]; }

double zero_base_active_power(const double *x, int n) { return pow(x[0] * x[0], x[1]) + x[1]; }

double squared_distance(const double *x, int n) {
  double r = hypot(x[0], x[1]);
  return r * r + x[0];
}

double ties(const double *x, int n) { return fmax(x[0], x[0] + 0 * x[1]) * fmin(x[1], x[1] + 0 * x[0]); }

// The partial for the denominator, -1 / y², overflows or underflows, though the derivative does not.
double extreme_quotients(const double *x, int n) {
  double tiny = exp(x[0] - 400), huge = exp(x[1] + 400);
  return tiny * (1 / (tiny + exp(-400.0))) + huge * (1 / (huge + exp(400.0)));
}

static double ratio(double x, double y) { return x / y; }

// The tangent of 1 / y would overflow here, and underflow there.
static int tangents_of_extreme_ratios(void) {
  return EXPECT(1e-200 * __enzyme_fwddiff((void *)ratio, 1e-200, 0.0, 1e-200, 1.0), -1) |
         EXPECT(1e200 * __enzyme_fwddiff((void *)ratio, 1e200, 0.0, 1e200, 1.0), -1);
}

int main(void) {
  return tangents_of_extreme_ratios() |
         CHECK(zero_base, 0.0, 1.5) | CHECK(zero_base_active_power, 0.0, 1.5) |
         CHECK(squared_distance, 0.0, 0.0) | CHECK(ties, 0.7, 1.5) | CHECK(extreme_quotients, 0.1, 0.4);
}
