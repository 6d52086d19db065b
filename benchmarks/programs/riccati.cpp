// Least cost of steering three sprung carts, by the Riccati recursion, for their stiffness and damping.
#include <array>

#include "bench.h"

namespace {

template <int R, int C> struct Matrix {
  std::array<double, R * C> entries{};

  double &operator()(int i, int j) { return entries[i * C + j]; }
  double operator()(int i, int j) const { return entries[i * C + j]; }

  Matrix<C, R> transposed() const {
    Matrix<C, R> t;
    for (int i = 0; i < R; i++)
      for (int j = 0; j < C; j++) t(j, i) = (*this)(i, j);
    return t;
  }
};

template <int R, int K, int C> Matrix<R, C> operator*(const Matrix<R, K> &a, const Matrix<K, C> &b) {
  Matrix<R, C> c;
  for (int i = 0; i < R; i++)
    for (int k = 0; k < K; k++)
      for (int j = 0; j < C; j++) c(i, j) += a(i, k) * b(k, j);
  return c;
}

double least_cost(const double *design, int steps, const double *effort) {
  const double dt = 0.05, stiffness = design[0], damping = design[1];
  Matrix<6, 6> a, p;
  Matrix<6, 1> b;
  for (int i = 0; i < 3; i++) {
    a(i, i) = 1, a(i, i + 3) = dt, a(i + 3, i) = -2 * dt * stiffness, a(i + 3, i + 3) = 1 - dt * damping;
    if (i > 0) a(i + 3, i - 1) = a(i + 2, i) = dt * stiffness;
  }
  b(3, 0) = dt;
  double total = 0;
  for (int step = steps - 1; step >= 0; step--) {
    Matrix<1, 6> pushed = b.transposed() * p, coupling = pushed * a;
    double curvature = effort[step] + (pushed * b)(0, 0);
    p = a.transposed() * (p * a);
    for (int i = 0; i < 6; i++)
      for (int j = 0; j < 6; j++) p(i, j) += dt * (i == j) - coupling(0, i) * coupling(0, j) / curvature;
    for (int i = 3; i < 6; i++) total += dt * p(i, i);  // what the random kicks of this step will cost
  }
  return total;
}

std::array<double, 2> design{1.5, 0.6};
int steps;
double *d_design, *effort;

}  // namespace

void setup(const int *size) {
  steps = size[0], effort = uniform(steps, 0.01, 0.05), d_design = gradient_for(design.data(), 2);
}

double primal() { return least_cost(design.data(), steps, effort); }

void derivative() {
  for (int k = 0; k < 2; k++) {
    std::array<double, 2> seed{};
    seed[k] = 1;
    d_design[k] = __enzyme_fwddiff_scalar((void *)least_cost, enzyme_dup, design.data(), seed.data(), steps,
                                          enzyme_const, effort);
  }
}
