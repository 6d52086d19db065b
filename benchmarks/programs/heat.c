// Explicit time stepping of the heat equation on a square plate whose conductivity is to be fitted.
#include <stdlib.h>
#include <string.h>

#include "bench.h"

static double misfit(int n, int steps, const double *conductivity, const double *start,
                     const double *measured) {
  double *u = malloc(n * n * sizeof(double)), *next = malloc(n * n * sizeof(double));
  memcpy(u, start, n * n * sizeof(double));
  memcpy(next, start, n * n * sizeof(double));
  for (int step = 0; step < steps; step++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        int at = i * n + j;
        double laplacian = u[at - n] + u[at + n] + u[at - 1] + u[at + 1] - 4 * u[at];
        next[at] = u[at] + 0.2 * conductivity[at] * laplacian;
      }
    memcpy(u, next, n * n * sizeof(double));
  }
  double total = 0;
  for (int at = 0; at < n * n; at++) total += (u[at] - measured[at]) * (u[at] - measured[at]);
  free(u);
  free(next);
  return total;
}

static int n, steps;
static double *conductivity, *d_conductivity, *start, *measured;

void setup(const int *size) {
  n = size[0], steps = size[1];
  conductivity = uniform(n * n, 0.1, 1), d_conductivity = gradient_for(conductivity, n * n);
  start = uniform(n * n, 0, 1), measured = uniform(n * n, 0.49, 0.51);
}

double primal(void) { return misfit(n, steps, conductivity, start, measured); }

void derivative(void) {
  __enzyme_autodiff((void *)misfit, n, steps, enzyme_dup, conductivity, d_conductivity, enzyme_const, start,
                    enzyme_const, measured);
}
