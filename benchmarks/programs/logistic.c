// Negative log likelihood of logistic regression with a ridge penalty.
#include <math.h>

#include "bench.h"

static double loss(int rows, int features, const double *weight, const double *x, const double *label) {
  double total = 0;
  for (int i = 0; i < rows; i++) {
    double z = 0;
    for (int j = 0; j < features; j++) z += weight[j] * x[i * features + j];
    total += log1p(exp(z)) - label[i] * z;
  }
  for (int j = 0; j < features; j++) total += 0.5 * weight[j] * weight[j];
  return total;
}

static int rows, features;
static double *weight, *d_weight, *x, *label;

void setup(const int *size) {
  rows = size[0], features = size[1];
  weight = uniform(features, -1, 1), d_weight = gradient_for(weight, features);
  x = uniform(rows * features, -1, 1), label = uniform(rows, 0, 1);
}

double primal(void) { return loss(rows, features, weight, x, label); }

void derivative(void) {
  __enzyme_autodiff((void *)loss, rows, features, enzyme_dup, weight, d_weight, enzyme_const, x, enzyme_const,
                    label);
}
