// Marginal likelihood of a Gaussian process with a Matern kernel, by an in-place Cholesky factorisation.
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

constexpr int DIM = 3;
struct Hyper {
  double signal, noise, length[DIM];
};

struct Matrix {
  int n;
  std::vector<double> data;
  explicit Matrix(int n) : n(n), data(n * n) {}
  double &operator()(int i, int j) { return data[i * n + j]; }
};

void factorise(Matrix &L) {
  for (int j = 0; j < L.n; j++)
    for (int i = j; i < L.n; i++) {
      double sum = L(i, j);
      for (int k = 0; k < j; k++) sum -= L(i, k) * L(j, k);
      L(i, j) = i == j ? std::sqrt(sum) : sum / L(j, j);
    }
}

void evidence(const Hyper &hyper, int n, const double *sites, const double *y, double &result) {
  Matrix K(n);
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      double r2 = 0;
      for (int d = 0; d < DIM; d++)
        r2 += std::pow((sites[i * DIM + d] - sites[j * DIM + d]) / hyper.length[d], 2);
      double r = std::sqrt(3 * r2);
      K(i, j) = hyper.signal * (1 + r) * std::exp(-r);
    }
    K(i, i) = hyper.signal + hyper.noise;
  }
  factorise(K);
  std::vector<double> z(y, y + n);
  result = 0;
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) z[i] -= K(i, j) * z[j];
    z[i] /= K(i, i);
    result += 0.5 * z[i] * z[i] + std::log(K(i, i));
  }
}

Hyper hyper{1, 0.1, {0.3, 0.4, 0.5}};
int n;
double *d_hyper, *sites, *y, *d_y, result;

}  // namespace

void setup(const int *size) {
  n = size[0], sites = uniform(n * DIM, 0, 1), y = uniform(n, -1, 1);
  d_hyper = gradient_for(&hyper.signal, 2 + DIM), d_y = gradient_for(y, n);
}

double primal() { return evidence(hyper, n, sites, y, result), result; }

void derivative() {
  double seed = 1;
  __enzyme_autodiff((void *)evidence, enzyme_dup, &hyper, d_hyper, n, enzyme_const, sites, enzyme_dup, y, d_y,
                    enzyme_dup, &result, &seed);
}
