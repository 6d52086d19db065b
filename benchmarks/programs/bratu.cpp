// Adjoint of the residual of a Bratu problem with nonlinear diffusion, on linear triangles.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "bench.h"

namespace {

struct Mesh {
  std::vector<double> x, y;
  std::vector<std::array<int, 3>> triangles;
};

constexpr double SHAPE[3][3] = {{2. / 3, 1. / 6, 1. / 6}, {1. / 6, 2. / 3, 1. / 6}, {1. / 6, 1. / 6, 2. / 3}};

void assemble(const Mesh &mesh, const double *u, double *residual) {
  std::fill_n(residual, mesh.x.size(), 0.0);
  for (const auto &nodes : mesh.triangles) {
    std::array<double, 3> bx, by, local, r{};
    for (int a = 0; a < 3; a++) {
      int next = nodes[(a + 1) % 3], last = nodes[(a + 2) % 3];
      bx[a] = mesh.y[next] - mesh.y[last], by[a] = mesh.x[last] - mesh.x[next];
      local[a] = u[nodes[a]];
    }
    const double det = bx[0] * by[1] - bx[1] * by[0];
    const double ux = std::inner_product(bx.begin(), bx.end(), local.begin(), 0.0) / det;
    const double uy = std::inner_product(by.begin(), by.end(), local.begin(), 0.0) / det;
    for (const auto &phi : SHAPE) {
      const double value = std::inner_product(local.begin(), local.end(), phi, 0.0);
      const double diffusivity = (1 + value * value) / std::sqrt(1 + ux * ux + uy * uy);
      const double source = 0.5 * std::exp(value);
      for (int a = 0; a < 3; a++)
        r[a] += (diffusivity * (ux * bx[a] + uy * by[a]) - det * source * phi[a]) / 6;
    }
    for (int a = 0; a < 3; a++) residual[nodes[a]] += r[a];
  }
}

Mesh mesh;
int n;
double *u, *d_u, *multiplier, *residual, *seed;

}  // namespace

void setup(const int *size) {
  const int side = size[0];
  n = side * side;
  const double *jitter = uniform(2 * n, -0.15, 0.15);
  for (int i = 0; i < n; i++) {
    mesh.x.push_back(i % side + jitter[2 * i]), mesh.y.push_back(i / side + jitter[2 * i + 1]);
    if (i % side == side - 1 || i / side == side - 1) continue;
    mesh.triangles.push_back({i, i + 1, i + side}), mesh.triangles.push_back({i + 1, i + side + 1, i + side});
  }
  u = uniform(n, 0, 1), d_u = gradient_for(u, n), multiplier = uniform(n, 0, 1);
  residual = zeros(n), seed = zeros(n);
}

double primal() {
  assemble(mesh, u, residual);
  return std::inner_product(residual, residual + n, multiplier, 0.0);
}

void derivative() {
  std::copy_n(multiplier, n, seed);
  __enzyme_autodiff((void *)assemble, enzyme_const, &mesh, enzyme_dup, u, d_u, enzyme_dup, residual, seed);
}
