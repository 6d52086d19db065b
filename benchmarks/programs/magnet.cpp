// Magnetic energy in saturating iron on bilinear quadrilaterals, by the potential and the mesh's shape.
#include <array>
#include <cmath>

#include "bench.h"

namespace {

struct Pair {
  double x, y;
};

Pair operator+(Pair a, Pair b) { return {a.x + b.x, a.y + b.y}; }
Pair operator*(double s, Pair a) { return {s * a.x, s * a.y}; }

constexpr std::array<Pair, 4> CORNERS{{{-1, -1}, {1, -1}, {1, 1}, {-1, 1}}};

template <class Density>
double integrate(const std::array<Pair, 4> &node, const std::array<double, 4> &value, Density density) {
  double sum = 0;
  for (Pair corner : CORNERS) {
    Pair gauss = 1 / std::sqrt(3.0) * corner, along{}, across{}, slope{};
    double here = 0;
    for (int a = 0; a < 4; a++) {
      double s = 1 + CORNERS[a].x * gauss.x, t = 1 + CORNERS[a].y * gauss.y;
      Pair shape{CORNERS[a].x * t / 4, CORNERS[a].y * s / 4};
      along = along + shape.x * node[a], across = across + shape.y * node[a];
      slope = slope + value[a] * shape, here += value[a] * s * t / 4;
    }
    double area = along.x * across.y - along.y * across.x;
    Pair gradient{across.y * slope.x - along.y * slope.y, along.x * slope.y - across.x * slope.x};
    sum += area * density(here, 1 / area * gradient);
  }
  return sum;
}

double energy(int n, const Pair *mesh, const double *potential, const double *current) {
  double total = 0;
  for (int i = 0; i + 1 < n; i++)
    for (int j = 0; j + 1 < n; j++) {
      const std::array<int, 4> index{i * n + j, i * n + j + 1, (i + 1) * n + j + 1, (i + 1) * n + j};
      std::array<Pair, 4> node;
      std::array<double, 4> value;
      for (int a = 0; a < 4; a++) node[a] = mesh[index[a]], value[a] = potential[index[a]];
      total += integrate(node, value, [&](double here, Pair gradient) {
        double flux = gradient.x * gradient.x + gradient.y * gradient.y;
        return 0.4 * flux + 0.05 * std::exp(0.8 * flux) - current[index[0]] * here;
      });
    }
  return total;
}

int n;
double *mesh, *d_mesh, *potential, *d_potential, *current;

}  // namespace

void setup(const int *size) {
  n = size[0], mesh = uniform(2 * n * n, -0.15, 0.15), d_mesh = gradient_for(mesh, 2 * n * n);
  potential = uniform(n * n, -0.5, 0.5), d_potential = gradient_for(potential, n * n);
  current = uniform(n * n, 0, 1);
  for (int k = 0; k < n * n; k++) mesh[2 * k] += k % n, mesh[2 * k + 1] += k / n;
}

double primal() { return energy(n, reinterpret_cast<Pair *>(mesh), potential, current); }

void derivative() {
  __enzyme_autodiff((void *)energy, n, enzyme_dup, mesh, d_mesh, enzyme_dup, potential, d_potential,
                    enzyme_const, current);
}
