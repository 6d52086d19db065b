// Classical Runge-Kutta on the chain y[0]' = rate[0], y[i]' = rate[i] y[i-1], from y = 1 to time 2.
#include <stdlib.h>

#include "bench.h"

static void right_hand_side(int n, const double *rate, const double *y, double *slope) {
  slope[0] = rate[0];
  for (int i = 1; i < n; i++) slope[i] = rate[i] * y[i - 1];
}

static double final_total(int n, int steps, const double *rate) {
  double *y = malloc(n * sizeof(double)), *trial = malloc(n * sizeof(double));
  double *k1 = malloc(n * sizeof(double)), *k2 = malloc(n * sizeof(double));
  double *k3 = malloc(n * sizeof(double)), *k4 = malloc(n * sizeof(double));
  double h = 2.0 / steps;

  for (int i = 0; i < n; i++) y[i] = 1;
  for (int step = 0; step < steps; step++) {
    right_hand_side(n, rate, y, k1);
    for (int i = 0; i < n; i++) trial[i] = y[i] + h / 2 * k1[i];
    right_hand_side(n, rate, trial, k2);
    for (int i = 0; i < n; i++) trial[i] = y[i] + h / 2 * k2[i];
    right_hand_side(n, rate, trial, k3);
    for (int i = 0; i < n; i++) trial[i] = y[i] + h * k3[i];
    right_hand_side(n, rate, trial, k4);
    for (int i = 0; i < n; i++) y[i] += h / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
  }

  double total = 0;
  for (int i = 0; i < n; i++) total += y[i];
  free(y);
  free(trial);
  free(k1);
  free(k2);
  free(k3);
  free(k4);
  return total;
}

static int n, steps;
static double *rate, *d_rate;

void setup(const int *size) {
  n = size[0], steps = size[1];
  rate = uniform(n, 0.1, 1), d_rate = gradient_for(rate, n);
}

double primal(void) { return final_total(n, steps, rate); }

void derivative(void) { __enzyme_autodiff((void *)final_total, n, steps, enzyme_dup, rate, d_rate); }
