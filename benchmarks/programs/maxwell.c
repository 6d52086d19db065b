// Light that a patterned dielectric sends to a line of detectors, by Yee's scheme in two dimensions.
#include <math.h>
#include <string.h>

#include "bench.h"

static double received(int n, int steps, const double *permittivity, double *fields) {
  const double courant = 0.5, frequency = 0.3, keep = 0.998;
  double *ez = fields, *hx = fields + n * n, *hy = fields + 2 * n * n, energy = 0;
  memset(fields, 0, 3 * n * n * sizeof *fields);
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n - 1; i++)
      for (int j = 0; j < n - 1; j++) {
        hx[i * n + j] -= courant * (ez[i * n + j + 1] - ez[i * n + j]);
        hy[i * n + j] += courant * (ez[(i + 1) * n + j] - ez[i * n + j]);
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        double curl = hy[i * n + j] - hy[(i - 1) * n + j] - hx[i * n + j] + hx[i * n + j - 1];
        ez[i * n + j] = keep * ez[i * n + j] + courant * curl / permittivity[i * n + j];
      }
    double delay = (t - 30) / 15.0, pulse = exp(-delay * delay) * sin(frequency * t);
    double *source = ez + n / 2 * n, *detector = source + 10 * n;
    for (int j = 1; j < n - 1; j++) source[j] += pulse;
    for (int j = n / 4; j < 3 * n / 4; j++) energy += detector[j] * detector[j];
  }
  return energy;
}

static int n, steps;
static double *permittivity, *d_permittivity, *fields, *d_fields;

void setup(const int *size) {
  n = size[0], steps = size[1];
  permittivity = uniform(n * n, 1, 3), d_permittivity = gradient_for(permittivity, n * n);
  fields = zeros(3 * n * n), d_fields = zeros(3 * n * n);
}

double primal(void) { return received(n, steps, permittivity, fields); }

void derivative(void) {
  __enzyme_autodiff((void *)received, n, steps, enzyme_dup, permittivity, d_permittivity, enzyme_dup, fields,
                    d_fields);
}
