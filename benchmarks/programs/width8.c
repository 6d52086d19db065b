// All eight columns of a trajectory's Jacobian in one forward sweep.
#include "bench.h"
#include "food_chain.h"

static int steps;
static double *parameter, *identity, *trajectory, *jacobian;

void setup(const int *size) {
  steps = size[0];
  parameter = uniform(PARAMETERS, 0.5, 1), identity = zeros(PARAMETERS * PARAMETERS);
  for (int i = 0; i < PARAMETERS; i++) identity[i * PARAMETERS + i] = 1;
  trajectory = zeros(steps * SPECIES), jacobian = derivatives(PARAMETERS * steps * SPECIES);
}

double primal(void) {
  simulate(steps, parameter, trajectory);
  return trajectory[0];
}

void derivative(void) {
  __enzyme_fwddiff((void *)simulate, enzyme_width, PARAMETERS, steps,
                   enzyme_dupv, PARAMETERS * sizeof(double), parameter, identity,
                   enzyme_dupv, steps * SPECIES * sizeof(double), trajectory, jacobian);
}
