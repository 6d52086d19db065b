// A long time loop with a small state: a ring of coupled, damped pendulums under a steady torque.
#include <math.h>

#include "bench.h"

enum { COUNT = 8 };

static double mean_energy(int steps, const double *length, const double *torque) {
  double angle[COUNT] = {0}, speed[COUNT] = {0}, dt = 20.0 / steps, total = 0;
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < COUNT; i++) {
      double coupling = angle[(i + 1) % COUNT] + angle[(i + COUNT - 1) % COUNT] - 2 * angle[i];
      speed[i] += dt * (torque[i] + coupling - 0.1 * speed[i] - 9.81 / length[i] * sin(angle[i]));
    }
    for (int i = 0; i < COUNT; i++) {
      angle[i] += dt * speed[i];
      total += speed[i] * speed[i];
    }
  }
  return total / steps;
}

static int steps;
static double *length, *d_length, *torque, *d_torque;

void setup(const int *size) {
  steps = size[0];
  length = uniform(COUNT, 1, 2), d_length = gradient_for(length, COUNT);
  torque = uniform(COUNT, 0, 2), d_torque = gradient_for(torque, COUNT);
}

double primal(void) { return mean_energy(steps, length, torque); }

void derivative(void) {
  __enzyme_autodiff((void *)mean_energy, steps, enzyme_dup, length, d_length, enzyme_dup, torque, d_torque);
}
