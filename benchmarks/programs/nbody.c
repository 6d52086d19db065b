// Leapfrog steps of gravitating bodies, and how far the last one ends from the origin.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

typedef struct { double x[3], v[3], mass; } Body;

static double final_spread(int n, int steps, const double *start) {
  Body *body = malloc(n * sizeof(Body));
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < 3; k++) body[i].x[k] = start[7 * i + k], body[i].v[k] = 0.1 * start[7 * i + 3 + k];
    body[i].mass = (2 + start[7 * i + 6]) / n;
  }
  const double dt = 0.01;
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < n; i++)
      for (int j = i + 1; j < n; j++) {
        double d[3], r2 = 0.05;
        for (int k = 0; k < 3; k++) d[k] = body[i].x[k] - body[j].x[k], r2 += d[k] * d[k];
        double scale = dt / (r2 * sqrt(r2));
        for (int k = 0; k < 3; k++) {
          body[i].v[k] -= d[k] * body[j].mass * scale;
          body[j].v[k] += d[k] * body[i].mass * scale;
        }
      }
    for (int i = 0; i < n; i++)
      for (int k = 0; k < 3; k++) body[i].x[k] += dt * body[i].v[k];
  }
  double spread = 0;
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 3; k++) spread += body[i].x[k] * body[i].x[k];
  free(body);
  return spread;
}

static int n, steps;
static double *start, *d_start;

void setup(const int *size) {
  n = size[0], steps = size[1];
  start = uniform(7 * n, -1, 1), d_start = gradient_for(start, 7 * n);
}

double primal(void) { return final_spread(n, steps, start); }

void derivative(void) { __enzyme_autodiff((void *)final_spread, n, steps, enzyme_dup, start, d_start); }
