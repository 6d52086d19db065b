// std::min, max and clamp return a reference to an active value or to a constant.
#include <algorithm>

#include "../check.h"

constexpr double lowest = -0.5, highest = 1.0;

double saturate(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    sum += std::clamp(x[i], lowest, highest) * std::max(x[i], 0.1) + std::min(highest, sum);
  return sum;
}

int main() { return CHECK(saturate, 0.3, -0.8, 1.4, 0.6); }
