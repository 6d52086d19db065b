// Log-sum-exp, shifted by the largest value so that it cannot overflow.
#include <math.h>

#include "bench.h"

static double log_sum_exp(int n, const double *x) {
  double largest = x[0];
  for (int i = 1; i < n; i++)
    if (x[i] > largest) largest = x[i];
  double sum = 0;
  for (int i = 0; i < n; i++) sum += exp(x[i] - largest);
  return largest + log(sum);
}

static int n;
static double *x, *d_x;

void setup(const int *size) {
  n = size[0];
  x = uniform(n, -2, 2), d_x = gradient_for(x, n);
}

double primal(void) { return log_sum_exp(n, x); }

void derivative(void) { __enzyme_autodiff((void *)log_sum_exp, n, enzyme_dup, x, d_x); }
