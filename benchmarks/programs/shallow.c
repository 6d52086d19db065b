// Mismatch of a shallow-water forecast on a periodic staggered grid, as a function of the sea bed.
#include <stdlib.h>

#include "bench.h"

#define AT(i, j) (((i) + n) % n * n + ((j) + n) % n)

static double mismatch(int n, int steps, const double *depth, const double *start, const double *seen) {
  const double dt = 0.05, gravity = 9.81, coriolis = 0.1, drag = 0.02;
  double *h = malloc(n * n * sizeof *h), *u = calloc(n * n, sizeof *u), *v = calloc(n * n, sizeof *v);
  double *east = malloc(n * n * sizeof *east), *north = malloc(n * n * sizeof *north);
  for (int k = 0; k < n * n; k++) h[k] = start[k];
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        int here = AT(i, j), right = AT(i, j + 1), above = AT(i + 1, j);
        u[here] += dt * (coriolis * v[here] - gravity * (h[right] - h[here]) - drag * u[here]);
        v[here] -= dt * (coriolis * u[here] + gravity * (h[above] - h[here]) + drag * v[here]);
        east[here] = u[here] * (depth[here] + h[here] + depth[right] + h[right]) / 2;
        north[here] = v[here] * (depth[here] + h[here] + depth[above] + h[above]) / 2;
      }
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        h[AT(i, j)] -= dt * (east[AT(i, j)] - east[AT(i, j - 1)] + north[AT(i, j)] - north[AT(i - 1, j)]);
  }
  double total = 0;
  for (int k = 0; k < n * n; k++) total += (h[k] - seen[k]) * (h[k] - seen[k]);
  free(h), free(u), free(v), free(east), free(north);
  return total;
}

static int n, steps;
static double *depth, *d_depth, *start, *seen;

void setup(const int *size) {
  n = size[0], steps = size[1];
  depth = uniform(n * n, 0.9, 1.1), d_depth = gradient_for(depth, n * n);
  start = uniform(n * n, -0.05, 0.05), seen = uniform(n * n, -0.02, 0.02);
}

double primal(void) { return mismatch(n, steps, depth, start, seen); }

void derivative(void) {
  __enzyme_autodiff((void *)mismatch, n, steps, enzyme_dup, depth, d_depth, enzyme_const, start,
                    enzyme_const, seen);
}
