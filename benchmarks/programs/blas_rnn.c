// The energy of a driven recurrent network over time, with a `gemv` for each step.
#include <cblas.h>
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static double energy(int n, int steps, const double *weights, const double *drive) {
  double *state = malloc(n * sizeof(double)), *next = malloc(n * sizeof(double)), total = 0;
  for (int i = 0; i < n; i++) state[i] = drive[i];
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < n; i++) next[i] = drive[step * n + i];
    cblas_dgemv(CblasColMajor, CblasNoTrans, n, n, 1, weights, n, state, 1, 1, next, 1);
    for (int i = 0; i < n; i++) state[i] = tanh(next[i]);
    total += cblas_ddot(n, state, 1, state, 1);
  }
  free(state);
  free(next);
  return total / steps;
}

static int n, steps;
static double *weights, *d_weights, *drive;

void setup(const int *size) {
  n = size[0], steps = size[1];
  weights = uniform(n * n, -1 / sqrt(n), 1 / sqrt(n)), d_weights = gradient_for(weights, n * n);
  drive = uniform(steps * n, -1, 1);
}

double primal(void) { return energy(n, steps, weights, drive); }

void derivative(void) {
  __enzyme_autodiff((void *)energy, n, steps, enzyme_dup, weights, d_weights, enzyme_const, drive);
}
