// Whole-array expressions, slices and shifts.
#include <valarray>

#include "../check.h"

double smoothed(const double *x, int n) {
  std::valarray<double> v(x, n), blurred = 0.5 * v + 0.25 * (v.cshift(1) + v.cshift(-1));
  blurred[std::slice(0, n / 2, 2)] = std::valarray<double>(x[1], n / 2);
  return (std::exp(blurred) * v).sum() / std::abs(v).max();
}

int main() { return CHECK(smoothed, 0.3, -0.8, 1.1, 0.6); }
