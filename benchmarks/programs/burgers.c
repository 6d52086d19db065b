// Viscous Burgers flow, stepped in the caller's arrays, and its misfit to a target.
#include "bench.h"

static double misfit(int n, int steps, const double *initial, double *u, double *change, const double *target) {
  const double dt = 0.1, viscosity = 0.5;
  for (int i = 0; i < n; i++) u[i] = initial[i];
  for (int step = 0; step < steps; step++) {
    for (int i = 1; i < n - 1; i++)
      change[i] = viscosity * (u[i + 1] - 2 * u[i] + u[i - 1]) - u[i] * (u[i + 1] - u[i - 1]) / 2;
    for (int i = 1; i < n - 1; i++) u[i] += dt * change[i];
  }
  double total = 0;
  for (int i = 0; i < n; i++) total += (u[i] - target[i]) * (u[i] - target[i]);
  return total;
}

static int n, steps;
static double *initial, *d_initial, *u, *d_u, *change, *d_change, *target;

void setup(const int *size) {
  n = size[0], steps = size[1];
  initial = uniform(n, -1, 1), d_initial = gradient_for(initial, n);
  u = zeros(n), d_u = zeros(n), change = zeros(n), d_change = zeros(n), target = uniform(n, 0, 1);
}

double primal(void) { return misfit(n, steps, initial, u, change, target); }

void derivative(void) {
  __enzyme_autodiff((void *)misfit, n, steps, enzyme_dup, initial, d_initial, enzyme_dup, u, d_u, enzyme_dup,
                    change, d_change, enzyme_const, target);
}
