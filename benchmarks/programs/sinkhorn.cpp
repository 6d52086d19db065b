// Entropic optimal transport between two clouds of points in the plane, by Sinkhorn's iteration.
#include <cmath>
#include <numeric>
#include <vector>

#include "bench.h"

namespace {

double transport(int n, int iterations, const double *from, const double *to) {
  std::vector<double> cost(n * n), kernel(n * n), u(n, 1.0), v(n, 1.0);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double dx = from[2 * i] - to[2 * j], dy = from[2 * i + 1] - to[2 * j + 1];
      cost[i * n + j] = dx * dx + dy * dy;
      kernel[i * n + j] = std::exp(-cost[i * n + j] / 0.05);
    }
  for (int iteration = 0; iteration < iterations; iteration++) {
    for (int i = 0; i < n; i++) u[i] = 1.0 / n / std::inner_product(v.begin(), v.end(), &kernel[i * n], 0.0);
    for (int j = 0; j < n; j++) {
      double mass = 0;
      for (int i = 0; i < n; i++) mass += kernel[i * n + j] * u[i];
      v[j] = 1.0 / n / mass;
    }
  }
  double total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) total += u[i] * kernel[i * n + j] * v[j] * cost[i * n + j];
  return total;
}

int n, iterations;
double *from, *d_from, *to;

}  // namespace

void setup(const int *size) {
  n = size[0], iterations = size[1];
  from = uniform(2 * n, 0, 1), d_from = gradient_for(from, 2 * n), to = uniform(2 * n, 0, 1);
}

double primal() { return transport(n, iterations, from, to); }

void derivative() {
  __enzyme_autodiff((void *)transport, n, iterations, enzyme_dup, from, d_from, enzyme_const, to);
}
