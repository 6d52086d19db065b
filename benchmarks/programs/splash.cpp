// Kinetic energy of a block of water after some steps of 2D smoothed-particle hydrodynamics.
#include <cmath>
#include <utility>
#include <vector>

#include "bench.h"

namespace {

struct Particle {
  double x, y, vx, vy, density, pressure;
};
using Pairs = std::vector<std::pair<int, int>>;
constexpr double H = 2.0, NORM = 7 / (M_PI * H * H), DT = 0.02;

void step(std::vector<Particle> &fluid, const Pairs &pairs) {
  for (auto &p : fluid) p.density = NORM;
  for (auto [i, j] : pairs) {
    Particle &a = fluid[i], &b = fluid[j];
    double q = std::sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y)) / H;
    if (q >= 1) continue;
    double s = (1 - q) * (1 - q), w = NORM * s * s * (1 + 4 * q);
    a.density += w, b.density += w;
  }
  for (auto &p : fluid) p.pressure = 2 * (std::pow(p.density, 7) - 1);
  for (auto [i, j] : pairs) {
    Particle &a = fluid[i], &b = fluid[j];
    double dx = a.x - b.x, dy = a.y - b.y, s = 1 - std::sqrt(dx * dx + dy * dy) / H;
    if (s <= 0) continue;
    double push = a.pressure / (a.density * a.density) + b.pressure / (b.density * b.density);
    push *= DT * 20 * NORM * s * s * s / (H * H);
    a.vx += push * dx, a.vy += push * dy, b.vx -= push * dx, b.vy -= push * dy;
  }
  for (auto &p : fluid) p.vy -= DT, p.x += DT * p.vx, p.y += DT * p.vy;
}

double kinetic(int n, int steps, const double *start, const Pairs &pairs) {
  std::vector<Particle> fluid(n);
  for (int i = 0; i < n; i++) fluid[i].x = start[2 * i], fluid[i].y = start[2 * i + 1];
  for (int t = 0; t < steps; t++) step(fluid, pairs);
  double energy = 0;
  for (const auto &p : fluid) energy += 0.5 * (p.vx * p.vx + p.vy * p.vy);
  return energy;
}

int n, steps;
double *start, *d_start;
Pairs pairs;

}  // namespace

void setup(const int *size) {
  int side = size[0];
  n = side * side, steps = size[1];
  start = uniform(2 * n, -0.1, 0.1), d_start = gradient_for(start, 2 * n);
  for (int i = 0; i < n; i++) start[2 * i] += i % side, start[2 * i + 1] += i / side;
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n && j < i + 3 * side; j++)
      if (std::hypot(start[2 * i] - start[2 * j], start[2 * i + 1] - start[2 * j + 1]) < 1.15 * H)
        pairs.emplace_back(i, j);
}

double primal() { return kinetic(n, steps, start, pairs); }

void derivative() {
  __enzyme_autodiff((void *)kinetic, n, steps, enzyme_dup, start, d_start, enzyme_const, &pairs);
}
