// Groundwater head by the Peaceman-Rachford alternating-direction implicit scheme, with Thomas solves.
#include <stdlib.h>

#include "bench.h"

static double **new_grid(int n) {
  double **grid = malloc(n * sizeof(double *));
  for (int i = 0; i < n; i++) grid[i] = calloc(n, sizeof(double));
  return grid;
}

static void free_grid(double **grid, int n) {
  for (int i = 0; i < n; i++) free(grid[i]);
  free(grid);
}

// Implicit along the rows of u and explicit across them. The result is stored transposed.
static void half_step(int n, const double *kappa, int row, int column, double **u, double **out,
                      double *c, double *d) {
  for (int i = 1; i < n - 1; i++) {
    c[0] = d[0] = 0;
    for (int j = 1; j < n - 1; j++) {
      double r = kappa[i * row + j * column];
      double rhs = u[i][j] + r * (u[i - 1][j] - 2 * u[i][j] + u[i + 1][j]);
      double pivot = 1 + 2 * r + r * c[j - 1];
      c[j] = -r / pivot;
      d[j] = (rhs + r * d[j - 1]) / pivot;
    }
    for (int j = n - 2; j > 0; j--) out[j][i] = d[j] - c[j] * out[j + 1][i];
  }
}

static double storage(int n, int steps, const double *kappa, const double *start) {
  double **u = new_grid(n), **v = new_grid(n);
  double *c = malloc(n * sizeof(double)), *d = malloc(n * sizeof(double));
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) u[i][j] = start[i * n + j];
  for (int t = 0; t < steps; t++) {
    half_step(n, kappa, n, 1, u, v, c, d);
    half_step(n, kappa, 1, n, v, u, c, d);
  }
  double sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) sum += u[i][j] * u[i][j];
  free_grid(u, n), free_grid(v, n), free(c), free(d);
  return sum;
}

static int n, steps;
static double *kappa, *d_kappa, *start;

void setup(const int *size) {
  n = size[0], steps = size[1];
  kappa = uniform(n * n, 0.3, 0.9), d_kappa = gradient_for(kappa, n * n), start = uniform(n * n, 0, 1);
}

double primal(void) { return storage(n, steps, kappa, start); }

void derivative(void) {
  __enzyme_autodiff((void *)storage, n, steps, enzyme_dup, kappa, d_kappa, enzyme_const, start);
}
