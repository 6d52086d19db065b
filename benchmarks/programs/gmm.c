// Log likelihood of a Gaussian mixture with a Wishart prior. Each inverse covariance is Q'Q, where
// the lower triangle Q is stored as the logarithms of its diagonal, then its rows below the diagonal.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static double log_sum_exp(int n, const double *x) {
  double largest = x[0];
  for (int i = 1; i < n; i++)
    if (x[i] > largest) largest = x[i];
  double sum = 0;
  for (int i = 0; i < n; i++) sum += exp(x[i] - largest);
  return largest + log(sum);
}

static void triangle_times(int d, const double *diagonal, const double *lower, const double *x, double *y) {
  for (int i = 0; i < d; i++) {
    y[i] = diagonal[i] * x[i];
    for (int j = 0; j < i; j++) y[i] += lower[i * (i - 1) / 2 + j] * x[j];
  }
}

static double squared_norm(int n, const double *x) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * x[i];
  return sum;
}

static double log_likelihood(int d, int k, int n, const double *weights, const double *means,
                             const double *factors, const double *points) {
  int triangle = d * (d + 1) / 2;
  double *diagonals = malloc(k * d * sizeof(double));
  double *log_dets = malloc(k * sizeof(double));
  double *centred = malloc(d * sizeof(double));
  double *whitened = malloc(d * sizeof(double));
  double *terms = malloc(k * sizeof(double));

  for (int c = 0; c < k; c++) {
    log_dets[c] = 0;
    for (int j = 0; j < d; j++) {
      log_dets[c] += factors[c * triangle + j];
      diagonals[c * d + j] = exp(factors[c * triangle + j]);
    }
  }

  double total = 0;
  for (int i = 0; i < n; i++) {
    for (int c = 0; c < k; c++) {
      for (int j = 0; j < d; j++) centred[j] = points[i * d + j] - means[c * d + j];
      triangle_times(d, &diagonals[c * d], &factors[c * triangle + d], centred, whitened);
      terms[c] = weights[c] + log_dets[c] - 0.5 * squared_norm(d, whitened);
    }
    total += log_sum_exp(k, terms);
  }
  total -= n * log_sum_exp(k, weights) + 0.5 * n * d * log(2 * M_PI);

  for (int c = 0; c < k; c++) {
    double frobenius =
        squared_norm(d, &diagonals[c * d]) + squared_norm(triangle - d, &factors[c * triangle + d]);
    total += log_dets[c] - 0.5 * frobenius;
  }

  free(diagonals);
  free(log_dets);
  free(centred);
  free(whitened);
  free(terms);
  return total;
}

static int d, k, n;
static double *weights, *means, *factors, *points, *d_weights, *d_means, *d_factors;

void setup(const int *size) {
  d = size[0], k = size[1], n = size[2];
  weights = uniform(k, -1, 1), d_weights = gradient_for(weights, k);
  means = uniform(k * d, 0, 1), d_means = gradient_for(means, k * d);
  factors = uniform(k * d * (d + 1) / 2, -0.3, 0.3), d_factors = gradient_for(factors, k * d * (d + 1) / 2);
  points = uniform(n * d, -1, 2);
}

double primal(void) { return log_likelihood(d, k, n, weights, means, factors, points); }

void derivative(void) {
  __enzyme_autodiff((void *)log_likelihood, d, k, n, enzyme_dup, weights, d_weights, enzyme_dup, means,
                    d_means, enzyme_dup, factors, d_factors, enzyme_const, points);
}
