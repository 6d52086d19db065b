// Soft dynamic time warping between two sequences of vectors.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static double soft_minimum(double a, double b, double c, double softness) {
  double least = fmin(a, fmin(b, c));
  double sum = exp((least - a) / softness) + exp((least - b) / softness) + exp((least - c) / softness);
  return least - softness * log(sum);
}

static double distance(int n, int width, const double *x, const double *y) {
  int stride = n + 1;
  double *table = malloc(stride * stride * sizeof *table);
  for (int i = 1; i <= n; i++) table[i] = table[i * stride] = 1e10;
  table[0] = 0;
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= n; j++) {
      double cost = 0, *cell = &table[i * stride + j];
      for (int k = 0; k < width; k++) {
        double gap = x[(i - 1) * width + k] - y[(j - 1) * width + k];
        cost += gap * gap;
      }
      *cell = cost + soft_minimum(cell[-1], cell[-stride], cell[-stride - 1], 1.0);
    }
  double result = table[n * stride + n];
  free(table);
  return result;
}

static int n, width;
static double *x, *d_x, *y;

void setup(const int *size) {
  n = size[0], width = size[1];
  x = uniform(n * width, 0, 1), d_x = gradient_for(x, n * width), y = uniform(n * width, 0, 1);
}

double primal(void) { return distance(n, width, x, y); }

void derivative(void) { __enzyme_autodiff((void *)distance, n, width, enzyme_dup, x, d_x, enzyme_const, y); }
