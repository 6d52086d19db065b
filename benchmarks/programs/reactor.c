// Implicit steps of diffusion and an Arrhenius reaction in a rod, by the Thomas algorithm, and the
// temperatures' tangent for a change of the constants.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

// The constants are the diffusion number, the reaction's rate and its activation energy.
static void simulate(int n, int steps, const double *constants, double *temperature) {
  double *upper = malloc(n * sizeof *upper), *right = malloc(n * sizeof *right);
  for (int i = 0; i < n; i++) temperature[i] = 1 + 4.0 * i * (n - i) / n / n;
  for (int step = 0; step < steps; step++) {
    upper[0] = 0, right[0] = 1;
    for (int i = 1; i < n - 1; i++) {
      double coupling = constants[0] * (1 + 0.1 * temperature[i]);
      double source = constants[1] * exp(-constants[2] / temperature[i]);
      double pivot = 1 + 2 * coupling + coupling * upper[i - 1];
      upper[i] = -coupling / pivot;
      right[i] = (temperature[i] + source + coupling * right[i - 1]) / pivot;
    }
    for (int i = n - 2; i > 0; i--) temperature[i] = right[i] - upper[i] * temperature[i + 1];
  }
  free(upper), free(right);
}

static double constants[3] = {2, 0.05, 3}, change[3] = {0.1, 0.01, 1};
static int n, steps;
static double *temperature, *d_temperature;

void setup(const int *size) {
  n = size[0], steps = size[1];
  temperature = zeros(n), d_temperature = derivatives(n);
}

double primal(void) {
  simulate(n, steps, constants, temperature);
  return temperature[n / 2];
}

void derivative(void) {
  __enzyme_fwddiff((void *)simulate, n, steps, enzyme_dup, constants, change, enzyme_dup, temperature,
                   d_temperature);
}
