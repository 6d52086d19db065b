// Negative log likelihood of a Gaussian process, as a function of where its points lie, by `potrf`.
#include <math.h>
#include <stdlib.h>

#include "bench.h"
#include "fortran_blas.h"

static double misfit(int n, const double *points, const double *observed) {
  double *covariance = calloc(n * n, sizeof(double)), *solved = malloc(n * sizeof(double)), total = 0;
  for (int j = 0; j < n; j++)
    for (int i = j; i < n; i++) {
      double gap = points[i] - points[j];
      covariance[j * n + i] = exp(-gap * gap) + (i == j);
    }
  for (int i = 0; i < n; i++) solved[i] = observed[i];
  int one = 1, info;
  dpotrf_("L", &n, covariance, &n, &info);
  dpotrs_("L", &n, &one, covariance, &n, solved, &n, &info);
  for (int i = 0; i < n; i++) total += observed[i] * solved[i] / 2 + log(covariance[i * n + i]);
  free(covariance);
  free(solved);
  return total;
}

static int n;
static double *points, *d_points, *observed;

void setup(const int *size) {
  n = size[0];
  points = uniform(n, 0, 5), d_points = gradient_for(points, n), observed = uniform(n, -1, 1);
}

double primal(void) { return misfit(n, points, observed); }

void derivative(void) { __enzyme_autodiff((void *)misfit, n, enzyme_dup, points, d_points, enzyme_const, observed); }
