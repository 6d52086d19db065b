// Residual and log volume of a tall regression design, from its QR factorisation by reflections.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

static double dot(int n, const double *x, const double *y) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

static void reflect(int n, const double *v, double scale, double *x) {
  double amount = scale * dot(n, v, x);
  for (int i = 0; i < n; i++) x[i] -= amount * v[i];
}

static double criterion(int rows, int columns, const double *design, const double *response) {
  double *a = malloc(rows * columns * sizeof *a), *b = malloc(rows * sizeof *b), volume = 0;
  memcpy(a, design, rows * columns * sizeof *a);
  for (int i = 0; i < rows; i++) b[i] = response[i];
  for (int k = 0; k < columns; k++) {
    double *v = a + k * rows + k, length = sqrt(dot(rows - k, v, v));
    double pivot = v[0] < 0 ? -length : length;
    v[0] += pivot;
    double scale = 1 / (pivot * v[0]);
    for (int j = k + 1; j < columns; j++) reflect(rows - k, v, scale, a + j * rows + k);
    reflect(rows - k, v, scale, b + k);
    volume += log(length);
  }
  double residual = dot(rows - columns, b + columns, b + columns);
  free(a), free(b);
  return residual / 2 + volume;
}

static int rows, columns;
static double *design, *d_design, *response;

void setup(const int *size) {
  rows = size[0], columns = size[1];
  design = uniform(rows * columns, -0.8, 1), d_design = gradient_for(design, rows * columns);
  response = uniform(rows, -1, 1);
}

double primal(void) { return criterion(rows, columns, design, response); }

void derivative(void) {
  __enzyme_autodiff((void *)criterion, rows, columns, enzyme_dup, design, d_design, enzyme_const, response);
}
