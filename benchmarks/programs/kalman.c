// Negative log likelihood of a linear state-space model, by a Kalman filter with scalar readings.
#include <math.h>
#include <string.h>

#include "bench.h"

#define MAX_STATES 16

// The model holds the transition matrix, the reading's weights and the logarithms of the noises.
static double misfit(int n, int steps, const double *model, const double *readings) {
  const double *a = model, *h = a + n * n, *log_noise = h + n;
  double x[MAX_STATES] = {0}, p[MAX_STATES][MAX_STATES] = {{0}}, total = 0;
  for (int i = 0; i < n; i++) p[i][i] = 1;
  for (int t = 0; t < steps; t++) {
    double predicted[MAX_STATES], ap[MAX_STATES][MAX_STATES], ph[MAX_STATES];
    for (int i = 0; i < n; i++) {
      predicted[i] = 0;
      for (int j = 0; j < n; j++) {
        predicted[i] += a[i * n + j] * x[j];
        ap[i][j] = 0;
        for (int k = 0; k < n; k++) ap[i][j] += a[i * n + k] * p[k][j];
      }
    }
    memcpy(x, predicted, n * sizeof *x);
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        double sum = i == j ? exp(log_noise[i]) : 0;
        for (int k = 0; k < n; k++) sum += ap[i][k] * a[j * n + k];
        p[i][j] = sum;
      }
    double surprise = readings[t], variance = exp(log_noise[n]);
    for (int i = 0; i < n; i++) {
      ph[i] = 0;
      for (int j = 0; j < n; j++) ph[i] += p[i][j] * h[j];
      variance += h[i] * ph[i];
      surprise -= h[i] * x[i];
    }
    for (int i = 0; i < n; i++) {
      x[i] += ph[i] * surprise / variance;
      for (int j = 0; j < n; j++) p[i][j] -= ph[i] * ph[j] / variance;
    }
    total += 0.5 * (log(variance) + surprise * surprise / variance);
  }
  return total;
}

static int n, steps;
static double *model, *d_model, *readings;

void setup(const int *size) {
  n = size[0], steps = size[1];
  int count = n * n + 2 * n + 1;
  model = uniform(count, -0.4, 0.4), d_model = gradient_for(model, count);
  readings = uniform(steps, -2, 2);
}

double primal(void) { return misfit(n, steps, model, readings); }

void derivative(void) {
  __enzyme_autodiff((void *)misfit, n, steps, enzyme_dup, model, d_model, enzyme_const, readings);
}
