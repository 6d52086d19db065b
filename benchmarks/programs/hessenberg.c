// Log determinant of a shifted matrix at many shifts, after one reduction to Hessenberg form by rotations.
#include <math.h>

#include "bench.h"

static void rotate(int count, int stride, double *x, double *y, double c, double s) {
  for (int i = 0; i < count * stride; i += stride) {
    double first = x[i], second = y[i];
    x[i] = c * first + s * second, y[i] = c * second - s * first;
  }
}

static double spectrum(int n, int shifts, const double *matrix, double *h, double *row) {
  for (int i = 0; i < n * n; i++) h[i] = matrix[i];
  for (int k = 0; k < n - 2; k++)
    for (int p = k + 1, q = k + 2; q < n; q++) {
      double a = h[p * n + k], b = h[q * n + k], r = sqrt(a * a + b * b);
      rotate(n - k, 1, h + p * n + k, h + q * n + k, a / r, b / r);
      rotate(n, n, h + p, h + q, a / r, b / r);
    }
  double total = 0;
  for (int s = 0; s < shifts; s++) {
    double shift = 1.5 + 0.1 * s;
    for (int j = 0; j < n; j++) row[j] = h[j];
    row[0] += shift;
    for (int i = 1; i < n; i++) {
      double factor = h[i * n + i - 1] / row[i - 1];
      for (int j = i; j < n; j++) row[j] = h[i * n + j] - factor * row[j];
      row[i] += shift;
    }
    for (int i = 0; i < n; i++) total += log(row[i] / shift);
  }
  return total;
}

static int n, shifts;
static double *matrix, *d_matrix, *h, *d_h, *row, *d_row;

void setup(const int *size) {
  n = size[0], shifts = size[1];
  matrix = uniform(n * n, -1 / sqrt(n), 1 / sqrt(n)), d_matrix = gradient_for(matrix, n * n);
  h = zeros(n * n), d_h = zeros(n * n), row = zeros(n), d_row = zeros(n);
}

double primal(void) { return spectrum(n, shifts, matrix, h, row); }

void derivative(void) {
  __enzyme_autodiff((void *)spectrum, n, shifts, enzyme_dup, matrix, d_matrix, enzyme_dup, h, d_h,
                    enzyme_dup, row, d_row);
}
