// Compliance of a loaded beam on elastic ground: Hermite elements, assembled and solved in band form.
#include <array>
#include <vector>

#include "bench.h"

namespace {

using Element = std::array<std::array<double, 4>, 4>;

Element bending(double rigidity, double h) {
  double d = 2 * rigidity / h, c = 2 * d, b = 3 * d / h, a = 2 * b / h;
  return {{{a, b, -a, b}, {b, c, -b, d}, {-a, -b, a, -b}, {b, d, -b, c}}};
}

template <int Width> struct SymmetricBand {
  std::vector<std::array<double, Width>> rows;

  explicit SymmetricBand(int n) : rows(n) {}
  double &operator()(int i, int j) { return rows[i][j - i]; }

  void solve(std::vector<double> &x) {
    auto &a = *this;
    const int n = rows.size();
    for (int k = 0; k < n; k++)
      for (int i = k + 1; i < k + Width && i < n; i++) {
        double factor = a(k, i) / a(k, k);
        for (int j = i; j < k + Width && j < n; j++) a(i, j) -= factor * a(k, j);
        x[i] -= factor * x[k];
      }
    for (int k = n - 1; k >= 0; k--) {
      for (int j = k + 1; j < k + Width && j < n; j++) x[k] -= a(k, j) * x[j];
      x[k] /= a(k, k);
    }
  }
};

double compliance(int n, const double *height, const double *length, const double *load) {
  SymmetricBand<4> stiffness(2 * n + 2);
  std::vector<double> deflection(2 * n + 2);
  for (int e = 0; e < n; e++) {
    Element k = bending(height[e] * height[e] * height[e] / 12, length[e]);
    k[0][0] += 0.1 * length[e], k[2][2] += 0.1 * length[e];  // the ground
    for (int i = 0; i < 4; i++)
      for (int j = i; j < 4; j++) stiffness(2 * e + i, 2 * e + j) += k[i][j];
    deflection[2 * e] = load[e];
  }
  stiffness.solve(deflection);
  double work = 0;
  for (int e = 0; e < n; e++) work += load[e] * deflection[2 * e];
  return work;
}

int n;
double *height, *d_height, *length, *load;

}  // namespace

void setup(const int *size) {
  n = size[0], height = uniform(n, 0.8, 1.2), d_height = gradient_for(height, n);
  length = uniform(n, 0.8, 1.2), load = uniform(n, -1, 1);
}

double primal() { return compliance(n, height, length, load); }

void derivative() {
  __enzyme_autodiff((void *)compliance, n, enzyme_dup, height, d_height, enzyme_const, length,
                    enzyme_const, load);
}
