// Gaussian elimination with partial pivoting, and the squared norm of the solution.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

static double solution_norm(int n, const double *matrix, const double *right) {
  double *a = malloc(n * n * sizeof(double)), *x = malloc(n * sizeof(double));
  memcpy(a, matrix, n * n * sizeof(double));
  memcpy(x, right, n * sizeof(double));
  for (int k = 0; k < n; k++) {
    int pivot = k;
    for (int i = k + 1; i < n; i++)
      if (fabs(a[i * n + k]) > fabs(a[pivot * n + k])) pivot = i;
    for (int j = 0; j < n; j++) {
      double held = a[k * n + j];
      a[k * n + j] = a[pivot * n + j], a[pivot * n + j] = held;
    }
    double held = x[k];
    x[k] = x[pivot], x[pivot] = held;
    for (int i = k + 1; i < n; i++) {
      double factor = a[i * n + k] / a[k * n + k];
      for (int j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
      x[i] -= factor * x[k];
    }
  }
  double norm = 0;
  for (int i = n - 1; i >= 0; i--) {
    for (int j = i + 1; j < n; j++) x[i] -= a[i * n + j] * x[j];
    x[i] /= a[i * n + i];
    norm += x[i] * x[i];
  }
  free(a), free(x);
  return norm;
}

static int n;
static double *matrix, *d_matrix, *right, *d_right;

void setup(const int *size) {
  n = size[0];
  matrix = uniform(n * n, -1, 1), d_matrix = gradient_for(matrix, n * n);
  right = uniform(n, -1, 1), d_right = gradient_for(right, n);
  for (int i = 0; i < n; i++) matrix[i * n + (i + 1) % n] += n / 4;
}

double primal(void) { return solution_norm(n, matrix, right); }

void derivative(void) {
  __enzyme_autodiff((void *)solution_norm, n, enzyme_dup, matrix, d_matrix, enzyme_dup, right, d_right);
}
