// Sensitivity of a Gray-Scott pattern to its rates: explicit steps on a periodic grid.
#include <algorithm>
#include <vector>

#include "bench.h"

namespace {

struct Rates {
  double du, dv, feed, kill;
};

class Grid {
 public:
  Grid(int n, double value) : n_(n), cells_(n * n, value) {}
  double &operator()(int i, int j) { return cells_[i * n_ + j]; }
  double operator()(int i, int j) const { return cells_[i * n_ + j]; }
  void swap(Grid &other) { cells_.swap(other.cells_); }

  double laplacian(int i, int j) const {
    const Grid &g = *this;
    int up = i ? i - 1 : n_ - 1, down = i + 1 < n_ ? i + 1 : 0;
    int left = j ? j - 1 : n_ - 1, right = j + 1 < n_ ? j + 1 : 0;
    return g(up, j) + g(down, j) + g(i, left) + g(i, right) - 4 * g(i, j);
  }

 private:
  int n_;
  std::vector<double> cells_;
};

void grow(const Rates &rates, int n, int steps, const double *start, double *pattern) {
  Grid u(n, 0.7), v(n, 0), next_u(n, 0), next_v(n, 0);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) v(i, j) = start[i * n + j];
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        double reaction = u(i, j) * v(i, j) * v(i, j);
        next_u(i, j) = u(i, j) + rates.du * u.laplacian(i, j) - reaction + rates.feed * (1 - u(i, j));
        next_v(i, j) = v(i, j) + rates.dv * v.laplacian(i, j) + reaction -
                       (rates.feed + rates.kill) * v(i, j);
      }
    u.swap(next_u), v.swap(next_v);
  }
  std::copy_n(&v(0, 0), n * n, pattern);
}

Rates rates{0.16, 0.08, 0.04, 0.058}, change{0.1, 0.2, 1, -0.5};
int n, steps;
double *start, *pattern, *d_pattern;

}  // namespace

void setup(const int *size) {
  n = size[0], steps = size[1];
  start = uniform(n * n, 0, 0.4), pattern = zeros(n * n), d_pattern = derivatives(n * n);
}

double primal() { return grow(rates, n, steps, start, pattern), pattern[0]; }

void derivative() {
  __enzyme_fwddiff((void *)grow, enzyme_dup, &rates, &change, n, steps, enzyme_const, start,
                   enzyme_dup, pattern, d_pattern);
}
