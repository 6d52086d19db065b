// One column of a trajectory's Jacobian in forward mode: the yardstick for width8.
#include "bench.h"
#include "food_chain.h"

static int steps;
static double *parameter, *direction, *trajectory, *column;

void setup(const int *size) {
  steps = size[0];
  parameter = uniform(PARAMETERS, 0.5, 1), direction = zeros(PARAMETERS);
  direction[0] = 1;
  trajectory = zeros(steps * SPECIES), column = derivatives(steps * SPECIES);
}

double primal(void) {
  simulate(steps, parameter, trajectory);
  return trajectory[0];
}

void derivative(void) {
  __enzyme_fwddiff((void *)simulate, steps, enzyme_dup, parameter, direction, enzyme_dup, trajectory, column);
}
