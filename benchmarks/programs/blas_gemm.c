// One product of square matrices, and the weighted sum of its elements.
#include <cblas.h>

#include "bench.h"
#include "fortran_blas.h"

static double weighted_product(int n, const double *restrict a, const double *restrict b, double *restrict c,
                               const double *restrict weights) {
  multiply(n, n, a, b, c);
  return cblas_ddot(n * n, c, 1, weights, 1);
}

static int n;
static double *a, *d_a, *b, *d_b, *c, *d_c, *weights;

void setup(const int *size) {
  n = size[0];
  a = uniform(n * n, -1, 1), d_a = gradient_for(a, n * n);
  b = uniform(n * n, -1, 1), d_b = gradient_for(b, n * n);
  c = zeros(n * n), d_c = zeros(n * n), weights = uniform(n * n, -1, 1);
}

double primal(void) { return weighted_product(n, a, b, c, weights); }

void derivative(void) {
  __enzyme_autodiff((void *)weighted_product, n, enzyme_dup, a, d_a, enzyme_dup, b, d_b, enzyme_dup, c, d_c,
                    enzyme_const, weights);
}
