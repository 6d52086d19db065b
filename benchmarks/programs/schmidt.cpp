// Squared norm of a least-squares solution, by modified Gram-Schmidt QR on a vector of columns.
#include <cmath>
#include <numeric>
#include <vector>

#include "bench.h"

namespace {

using Column = std::vector<double>;

double dot(const Column &a, const Column &b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void subtract(Column &from, double factor, const Column &what) {
  for (std::size_t i = 0; i < from.size(); ++i) from[i] -= factor * what[i];
}

// The right-hand side is the last of the n + 1 columns.
double solution_norm(int m, int n, const double *augmented) {
  std::vector<Column> q(n + 1, Column(m)), r(n, Column(n + 1));
  for (int j = 0; j <= n; ++j)
    for (int i = 0; i < m; ++i) q[j][i] = augmented[j * m + i];
  for (int k = 0; k < n; ++k) {
    r[k][k] = std::sqrt(dot(q[k], q[k]));
    for (double &entry : q[k]) entry /= r[k][k];
    for (int j = k + 1; j <= n; ++j) {
      r[k][j] = dot(q[k], q[j]);
      subtract(q[j], r[k][j], q[k]);
    }
  }
  Column x(n);
  for (int k = n - 1; k >= 0; --k) {
    double sum = r[k][n];
    for (int j = k + 1; j < n; ++j) sum -= r[k][j] * x[j];
    x[k] = sum / r[k][k];
  }
  return dot(x, x);
}

int m, n;
double *augmented, *d_augmented;

}  // namespace

void setup(const int *size) {
  m = size[0], n = size[1];
  augmented = uniform(m * (n + 1), -1, 1), d_augmented = gradient_for(augmented, m * (n + 1));
}

double primal() { return solution_norm(m, n, augmented); }

void derivative() { __enzyme_autodiff((void *)solution_norm, m, n, enzyme_dup, augmented, d_augmented); }
