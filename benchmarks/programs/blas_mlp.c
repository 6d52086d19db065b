// Squared error of a network of four dense layers over a batch of examples, with a `gemm` for each layer.
#include <cblas.h>
#include <math.h>
#include <stdlib.h>

#include "bench.h"
#include "fortran_blas.h"

enum { LAYERS = 4 };

static double loss(int width, int batch, const double *weights, const double *examples, const double *wanted) {
  int count = width * batch;
  double *x = malloc(count * sizeof(double)), *y = malloc(count * sizeof(double));
  for (int i = 0; i < count; i++) x[i] = examples[i];
  for (int layer = 0; layer < LAYERS; layer++) {
    multiply(width, batch, &weights[layer * width * width], x, y);
    for (int i = 0; i < count; i++) x[i] = tanh(y[i]);
  }
  cblas_daxpy(count, -1, wanted, 1, x, 1);
  double total = cblas_ddot(count, x, 1, x, 1);
  free(x);
  free(y);
  return total / batch;
}

static int width, batch;
static double *weights, *d_weights, *examples, *wanted;

void setup(const int *size) {
  width = size[0], batch = size[1];
  int count = LAYERS * width * width;
  weights = uniform(count, -2 / sqrt(width), 2 / sqrt(width)), d_weights = gradient_for(weights, count);
  examples = uniform(batch * width, -1, 1), wanted = uniform(batch * width, -1, 1);
}

double primal(void) { return loss(width, batch, weights, examples, wanted); }

void derivative(void) {
  __enzyme_autodiff((void *)loss, width, batch, enzyme_dup, weights, d_weights, enzyme_const, examples,
                    enzyme_const, wanted);
}
