// A damped chain of stiffening springs, with std::vector passed and returned by value.
#include <numeric>
#include <vector>

#include "bench.h"

using Vector = std::vector<double>;

static Vector forces(const Vector &position, const Vector &stiffness) {
  Vector force(position.size());
  for (std::size_t i = 0; i + 1 < position.size(); i++) {
    double stretch = position[i + 1] - position[i] - 1;
    double tension = stiffness[i] * stretch * (1 + stretch * stretch);
    force[i] += tension;
    force[i + 1] -= tension;
  }
  return force;
}

static double mean_speed_squared(int n, int steps, const double *springs) {
  const double dt = 0.05;
  Vector stiffness(springs, springs + n), position(n), velocity(n), history(steps);
  for (int i = 0; i < n; i++) position[i] = i + 0.1 * (i % 3);
  for (int step = 0; step < steps; step++) {
    Vector force = forces(position, stiffness);
    for (int i = 0; i < n; i++) {
      velocity[i] += dt * (force[i] - 0.1 * velocity[i]);
      position[i] += dt * velocity[i];
    }
    history[step] = std::inner_product(velocity.begin(), velocity.end(), velocity.begin(), 0.0);
  }
  return std::accumulate(history.begin(), history.end(), 0.0) / history.size();
}

static int n, steps;
static double *springs, *d_springs;

void setup(const int *size) {
  n = size[0], steps = size[1];
  springs = uniform(n, 1, 2), d_springs = gradient_for(springs, n);
}

double primal() { return mean_speed_squared(n, steps, springs); }

void derivative() { __enzyme_autodiff((void *)mean_speed_squared, n, steps, enzyme_dup, springs, d_springs); }
