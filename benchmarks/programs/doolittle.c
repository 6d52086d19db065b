// Log of the absolute determinant of a matrix, by Doolittle's LU factorisation with partial pivoting.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

static void factor(int n, double **a) {
  for (int k = 0; k < n; k++) {
    int best = k;
    for (int i = k + 1; i < n; i++)
      if (fabs(a[i][k]) > fabs(a[best][k])) best = i;
    if (best != k)
      for (int j = 0; j < n; j++) {
        double held = a[k][j];
        a[k][j] = a[best][j];
        a[best][j] = held;
      }
    for (int i = k + 1; i < n; i++) {
      a[i][k] /= a[k][k];
      for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
    }
  }
}

static double log_determinant(int n, const double *matrix, double **work) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) work[i][j] = matrix[i * n + j];
  factor(n, work);
  double sum = 0;
  for (int i = 0; i < n; i++) sum += log(fabs(work[i][i]));
  return sum;
}

static int n;
static double *matrix, *d_matrix, **work, **d_work;

void setup(const int *size) {
  n = size[0];
  matrix = uniform(n * n, -1, 1), d_matrix = gradient_for(matrix, n * n);
  work = malloc(n * sizeof *work), d_work = malloc(n * sizeof *d_work);
  for (int i = 0; i < n; i++) {
    matrix[i * n + (i + 3) % n] += 2 * sqrt(n);
    work[i] = zeros(n), d_work[i] = zeros(n);
  }
}

double primal(void) { return log_determinant(n, matrix, work); }

void derivative(void) {
  for (int i = 0; i < n; i++) memset(d_work[i], 0, n * sizeof(double));
  __enzyme_autodiff((void *)log_determinant, n, enzyme_dup, matrix, d_matrix, enzyme_dup, work, d_work);
}
