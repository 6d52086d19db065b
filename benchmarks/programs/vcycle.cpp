// Backward Euler steps of 2D diffusion with a cubic sink, each solved by a recursive multigrid V-cycle.
#include <vector>

#include "bench.h"

namespace {

using Field = std::vector<double>;

// Gauss-Seidel for (1 - k Laplacian) u = f, on n by n points with a zero border.
void relax(int n, double k, Field &u, const Field &f) {
  for (int sweep = 0; sweep < 2; sweep++)
    for (int i = 1; i < n - 1; i++)
      for (int p = i * n + 1; p < (i + 1) * n - 1; p++)
        u[p] = (f[p] + k * (u[p - 1] + u[p + 1] + u[p - n] + u[p + n])) / (1 + 4 * k);
}

void cycle(int n, double k, Field &u, const Field &f) {
  relax(n, k, u, f);
  if (n <= 5) return;
  const int m = n / 2 + 1;
  Field residual(m * m), error(m * m);
  for (int i = 1; i < m - 1; i++)
    for (int j = 1; j < m - 1; j++) {
      int p = 2 * (i * n + j);
      residual[i * m + j] = f[p] - (1 + 4 * k) * u[p] + k * (u[p - 1] + u[p + 1] + u[p - n] + u[p + n]);
    }
  cycle(m, k / 4, error, residual);
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) {
      int p = i / 2 * m + j / 2, down = i % 2 * m, right = j % 2;
      u[i * n + j] += 0.25 * (error[p] + error[p + right] + error[p + down] + error[p + down + right]);
    }
  relax(n, k, u, f);
}

double tracking(int n, int steps, const double *source) {
  Field u(n * n), f(n * n);
  for (int step = 0; step < steps; step++) {
    for (int p = 0; p < n * n; p++) f[p] = u[p] + 0.1 * (source[p] - u[p] * u[p] * u[p]);
    cycle(n, 3.0, u, f);
  }
  double cost = 0;
  for (double value : u) cost += (value - 0.5) * (value - 0.5);
  return cost / (n * n);
}

int n, steps;
double *source, *d_source;

}  // namespace

void setup(const int *size) {
  n = (1 << size[0]) + 1, steps = size[1];
  source = uniform(n * n, 0, 1), d_source = gradient_for(source, n * n);
}

double primal() { return tracking(n, steps, source); }

void derivative() { __enzyme_autodiff((void *)tracking, n, steps, enzyme_dup, source, d_source); }
