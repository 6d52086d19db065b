// Kinetic energy of a blob of fluid after a few steps of smoothed-particle hydrodynamics in the plane.
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

struct Point {
  double x = 0, y = 0;

  Point &operator+=(Point p) { return x += p.x, y += p.y, *this; }
  Point operator-(Point p) const { return {x - p.x, y - p.y}; }
  Point operator*(double s) const { return {x * s, y * s}; }
  double dot(Point p) const { return x * p.x + y * p.y; }
};

// Calls visit(i, j, separation, overlap) for each pair that is closer than the smoothing length.
template <class Visit> void for_neighbours(const std::vector<Point> &at, Visit visit) {
  for (size_t i = 0; i < at.size(); i++)
    for (size_t j = 0; j < i; j++) {
      Point apart = at[i] - at[j];
      if (double square = apart.dot(apart); square < 1) visit(i, j, apart, 1 - square);
    }
}

double agitation(int n, int steps, const double *start) {
  const double dt = 0.02, stiffness = 0.5, viscosity = 0.1;
  std::vector<Point> at(n), velocity(n);
  std::vector<double> density(n), pressure(n);
  for (int i = 0; i < n; i++) at[i] = {start[2 * i], start[2 * i + 1]};
  for (int step = 0; step < steps; step++) {
    for (double &rho : density) rho = 1;
    for_neighbours(at, [&](size_t i, size_t j, Point, double w) {
      density[i] += w * w * w, density[j] += w * w * w;
    });
    for (int i = 0; i < n; i++)
      pressure[i] = stiffness * (std::pow(density[i] / 3, 1.4) - 1) / (density[i] * density[i]);
    for_neighbours(at, [&](size_t i, size_t j, Point apart, double w) {
      double approach = (velocity[i] - velocity[j]).dot(apart);
      Point kick = apart * (6 * dt * w * w * (pressure[i] + pressure[j] - viscosity * approach));
      velocity[i] += kick, velocity[j] += kick * -1;
    });
    for (int i = 0; i < n; i++) at[i] += velocity[i] * dt;
  }
  double energy = 0;
  for (Point v : velocity) energy += v.dot(v) / 2;
  return energy;
}

int n, steps;
double *start, *d_start;

}  // namespace

void setup(const int *size) {
  n = size[0], steps = size[1];
  start = uniform(2 * n, 0, std::sqrt(n / 5.0)), d_start = gradient_for(start, 2 * n);
}

double primal() { return agitation(n, steps, start); }

void derivative() { __enzyme_autodiff((void *)agitation, n, steps, enzyme_dup, start, d_start); }
