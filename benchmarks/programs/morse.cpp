// Tangent of a leapfrog trajectory of a Morse crystal, with neighbour lists and a struct of arrays.
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

using Neighbours = std::vector<std::vector<int>>;
struct Vectors {
  std::vector<double> x, y, z;
  explicit Vectors(int n) : x(n), y(n), z(n) {}
  void add(double factor, const Vectors &v) {
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] += factor * v.x[i], y[i] += factor * v.y[i], z[i] += factor * v.z[i];
  }
};

void compute_forces(const Neighbours &neighbours, const Vectors &r, Vectors &f) {
  const double depth = 0.35, stiffness = 3, rest = 1.15;
  for (std::size_t i = 0; i < neighbours.size(); ++i) {
    double fx = 0, fy = 0, fz = 0;
    for (int j : neighbours[i]) {
      double dx = r.x[i] - r.x[j], dy = r.y[i] - r.y[j], dz = r.z[i] - r.z[j];
      double distance = std::sqrt(dx * dx + dy * dy + dz * dz), e = std::exp(stiffness * (rest - distance));
      double scale = 2 * depth * stiffness * e * (e - 1) / distance;
      fx += scale * dx, fy += scale * dy, fz += scale * dz;
    }
    f.x[i] = fx, f.y[i] = fy, f.z[i] = fz;
  }
}

void simulate(const Neighbours &neighbours, int steps, const double *start, double *last) {
  const int n = neighbours.size();
  const double dt = 0.01;
  Vectors r(n), v(n), f(n);
  for (int i = 0; i < n; ++i) r.x[i] = start[3 * i], r.y[i] = start[3 * i + 1], r.z[i] = start[3 * i + 2];
  for (int step = 0; step < steps; ++step) {
    compute_forces(neighbours, r, f);
    v.add(step == 0 ? dt / 2 : dt, f);
    r.add(dt, v);
  }
  for (int i = 0; i < n; ++i) last[3 * i] = r.x[i], last[3 * i + 1] = r.y[i], last[3 * i + 2] = r.z[i];
}

Neighbours neighbours;
int steps;
double *start, *nudge, *last, *d_last;

}  // namespace

void setup(const int *size) {
  const int side = size[0], n = side * side * side;
  steps = size[1], neighbours.resize(n);
  start = uniform(3 * n, -0.04, 0.04), nudge = uniform(3 * n, -1, 1);
  last = zeros(3 * n), d_last = derivatives(3 * n);
  for (int i = 0; i < n; ++i)
    for (int k = 0, rest = i; k < 3; ++k, rest /= side) start[3 * i + k] += rest % side;
  for (double *a = start; a < start + 3 * n; a += 3)
    for (double *b = start; b < start + 3 * n; b += 3)
      if (a != b && std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]) < 1.58)
        neighbours[(a - start) / 3].push_back((b - start) / 3);
}

double primal() { return simulate(neighbours, steps, start, last), last[0]; }

void derivative() {
  __enzyme_fwddiff((void *)simulate, enzyme_const, &neighbours, steps, enzyme_dup, start, nudge,
                   enzyme_dup, last, d_last);
}
