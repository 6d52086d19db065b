// First-order shifts of the levels of a symmetric Hamiltonian, diagonalised by cyclic Jacobi rotations.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static void rotate(int n, double *a, int p, int q) {
  double theta = (a[q * n + q] - a[p * n + p]) / (2 * a[p * n + q]);
  double t = (theta < 0 ? -1 : 1) / (fabs(theta) + sqrt(theta * theta + 1));
  double c = 1 / sqrt(t * t + 1), s = t * c;
  for (int k = 0; k < n; k++) {
    double left = a[k * n + p], right = a[k * n + q];
    a[k * n + p] = c * left - s * right;
    a[k * n + q] = s * left + c * right;
  }
  for (int k = 0; k < n; k++) {
    double upper = a[p * n + k], lower = a[q * n + k];
    a[p * n + k] = c * upper - s * lower;
    a[q * n + k] = s * upper + c * lower;
  }
}

static void levels(int n, const double *coupling, double *energy) {
  double *a = malloc(n * n * sizeof(double));
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) a[i * n + j] = 0.5 * (coupling[i * n + j] + coupling[j * n + i]);
    a[i * n + i] += i;
  }
  for (int sweep = 0; sweep < 20; sweep++) {
    int rotations = 0;
    for (int p = 0; p < n; p++)
      for (int q = p + 1; q < n; q++)
        if (fabs(a[p * n + q]) > 1e-11) rotate(n, a, p, q), rotations++;
    if (rotations == 0) break;
  }
  for (int i = 0; i < n; i++) energy[i] = a[i * n + i];
  free(a);
}

static int n;
static double *coupling, *perturbation, *energy, *shift;

void setup(const int *size) {
  n = size[0];
  coupling = uniform(n * n, -0.5, 0.5), perturbation = uniform(n * n, -1, 1);
  energy = zeros(n), shift = derivatives(n);
}

double primal(void) { return levels(n, coupling, energy), energy[0]; }

void derivative(void) {
  __enzyme_fwddiff((void *)levels, n, enzyme_dup, coupling, perturbation, enzyme_dup, energy, shift);
}
