// The wave equation on a square membrane whose local speed is to be fitted, with a parallel loop over rows.
#include <stdlib.h>
#include <string.h>

#include "bench.h"

static double misfit(int n, int steps, const double *speed, const double *start, const double *measured) {
  size_t bytes = (size_t)n * n * sizeof(double);
  double *before = malloc(bytes), *u = malloc(bytes), *next = malloc(bytes);
  memcpy(before, start, bytes), memcpy(u, start, bytes), memcpy(next, start, bytes);
  for (int step = 0; step < steps; step++) {
#pragma omp parallel for
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        int at = i * n + j;
        double laplacian = u[at - n] + u[at + n] + u[at - 1] + u[at + 1] - 4 * u[at];
        next[at] = 2 * u[at] - before[at] + 0.2 * speed[at] * laplacian;
      }
    double *oldest = before;
    before = u, u = next, next = oldest;
  }
  double total = 0;
  for (int at = 0; at < n * n; at++) total += (u[at] - measured[at]) * (u[at] - measured[at]);
  free(before), free(u), free(next);
  return total;
}

static int n, steps;
static double *speed, *d_speed, *start, *measured;

void setup(const int *size) {
  n = size[0], steps = size[1];
  speed = uniform(n * n, 0.1, 1), d_speed = gradient_for(speed, n * n);
  start = uniform(n * n, 0, 1), measured = uniform(n * n, 0.49, 0.51);
}

double primal(void) { return misfit(n, steps, speed, start, measured); }

void derivative(void) {
  __enzyme_autodiff((void *)misfit, n, steps, enzyme_dup, speed, d_speed, enzyme_const, start, enzyme_const,
                    measured);
}
