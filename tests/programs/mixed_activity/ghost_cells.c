// One pointer leads to active data inside the grid and to a read-only table at its ends.
#include "../check.h"

static const double boundary[2] = {1.5, -0.5};

__attribute__((noinline)) const double *cell(const double *x, int n, int i) {
  return i < 0 ? &boundary[0] : i >= n ? &boundary[1] : &x[i];
}

double roughness(const double *x, int n) {
  double sum = 0;
  for (int i = -1; i < n; i++) sum += pow(*cell(x, n, i + 1) - *cell(x, n, i), 2);
  return sum;
}

int main(void) { return CHECK(roughness, 0.3, -0.8, 1.1); }
