// Residual power of a leaky normalised LMS echo canceller, and its tangents for the step size and the leak.
#include <stdlib.h>

#include "bench.h"

typedef struct {
  double step, leak;
} Tuning;

static double residual(const Tuning *tuning, int taps, int samples, const double *far, const double *near) {
  double *filter = calloc(taps, sizeof *filter), power = 1, total = 0;
  for (int t = taps; t < samples; t++) {
    double estimate = 0;
    for (int k = 0; k < taps; k++) estimate += filter[k] * far[t - k];
    double error = near[t] - estimate;
    power += (far[t] * far[t] - power) / taps;
    double gain = tuning->step * error / (taps * power + 1e-3);
    for (int k = 0; k < taps; k++) filter[k] = (1 - tuning->leak) * filter[k] + gain * far[t - k];
    total += error * error;
  }
  free(filter);
  return total / samples;
}

static Tuning tuning = {0.4, 0.002};
static int taps, samples;
static double *d_tuning, *far, *near;

void setup(const int *size) {
  taps = size[0], samples = size[1], d_tuning = gradient_for(&tuning.step, 2);
  far = uniform(samples, -1, 1), near = uniform(samples, -0.05, 0.05);
  for (int t = 20; t < samples; t++) near[t] += 0.6 * far[t - 3] - 0.3 * far[t - 11] + 0.1 * far[t - 20];
}

double primal(void) { return residual(&tuning, taps, samples, far, near); }

void derivative(void) {
  Tuning seeds[2] = {{1, 0}, {0, 1}};
  for (int k = 0; k < 2; k++)
    d_tuning[k] = __enzyme_fwddiff_scalar((void *)residual, enzyme_dup, &tuning, &seeds[k], taps, samples,
                                          enzyme_const, far, enzyme_const, near);
}
