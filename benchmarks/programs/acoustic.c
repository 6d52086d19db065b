// Waveform misfit of a 3D acoustic survey, by leapfrog steps, as a function of the sound speed.
#include <math.h>
#include <string.h>

#include "bench.h"

#define AT(i, j, k) (((i) * n + (j)) * n + (k))

// Overwrites the older of the two time levels with the next one.
static void leap(int n, const double *speed, const double *now, double *old) {
  const double courant = 0.25;
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      for (int k = 1; k < n - 1; k++) {
        double lap = now[AT(i - 1, j, k)] + now[AT(i + 1, j, k)] + now[AT(i, j - 1, k)] +
                     now[AT(i, j + 1, k)] + now[AT(i, j, k - 1)] + now[AT(i, j, k + 1)] -
                     6 * now[AT(i, j, k)];
        double c = courant * speed[AT(i, j, k)];
        old[AT(i, j, k)] = 2 * now[AT(i, j, k)] - old[AT(i, j, k)] + c * c * lap;
      }
}

static double misfit(int n, int steps, const double *speed, const double *traces, double *a, double *b) {
  memset(a, 0, sizeof(double) * n * n * n);
  memset(b, 0, sizeof(double) * n * n * n);
  double sum = 0;
  for (int t = 0; t < steps; t += 2) {
    double phase = 0.2 * (t - 10);
    a[AT(n / 2, n / 2, n / 2)] += (1 - 2 * phase * phase) * exp(-phase * phase);
    leap(n, speed, a, b);
    leap(n, speed, b, a);
    for (int r = 1; r < n - 1; r++) {
      double error = a[AT(n / 2 - 3, n / 2, r)] - traces[t / 2 * n + r];
      sum += 0.5 * error * error;
    }
  }
  return sum;
}

static int n, steps;
static double *speed, *d_speed, *traces, *a, *d_a, *b, *d_b;

void setup(const int *size) {
  n = size[0], steps = size[1];
  int cells = n * n * n;
  speed = uniform(cells, 1.4, 1.8), d_speed = gradient_for(speed, cells);
  traces = uniform(steps * n, -0.01, 0.01);
  a = zeros(cells), d_a = zeros(cells), b = zeros(cells), d_b = zeros(cells);
}

double primal(void) { return misfit(n, steps, speed, traces, a, b); }

void derivative(void) {
  memset(d_a, 0, sizeof(double) * n * n * n);
  memset(d_b, 0, sizeof(double) * n * n * n);
  __enzyme_autodiff((void *)misfit, n, steps, enzyme_dup, speed, d_speed, enzyme_const, traces,
                    enzyme_dup, a, d_a, enzyme_dup, b, d_b);
}
