// Marginal likelihood of a Gaussian process, by an in-place Cholesky factorisation of its covariance.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static void factorise(int n, double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double sum = a[i * n + j];
      for (int k = 0; k < j; k++) sum -= a[i * n + k] * a[j * n + k];
      a[i * n + j] = i == j ? sqrt(sum) : sum / a[j * n + j];
    }
}

static double log_likelihood(int n, const double *hyper, const double *site, const double *observed) {
  double amplitude = hyper[0], length = hyper[1], noise = hyper[2];
  double *a = malloc(n * n * sizeof(double)), *z = malloc(n * sizeof(double));
  for (int i = 0; i < n; i++) {
    for (int j = 0; j <= i; j++) {
      double r = (site[i] - site[j]) / length;
      a[i * n + j] = amplitude * exp(-0.5 * r * r);
    }
    a[i * n + i] += noise;
  }
  factorise(n, a);
  double total = 0;
  for (int i = 0; i < n; i++) {
    double sum = observed[i];
    for (int j = 0; j < i; j++) sum -= a[i * n + j] * z[j];
    z[i] = sum / a[i * n + i];
    total -= 0.5 * z[i] * z[i] + log(a[i * n + i]);
  }
  free(a);
  free(z);
  return total;
}

static int n;
static double *hyper, *d_hyper, *site, *observed;

void setup(const int *size) {
  n = size[0];
  hyper = uniform(3, 0.5, 1), d_hyper = gradient_for(hyper, 3);
  site = uniform(n, 0, 10), observed = uniform(n, -1, 1);
}

double primal(void) { return log_likelihood(n, hyper, site, observed); }

void derivative(void) {
  __enzyme_autodiff((void *)log_likelihood, n, enzyme_dup, hyper, d_hyper, enzyme_const, site, enzyme_const,
                    observed);
}
