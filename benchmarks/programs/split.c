// Split mode as a training loop uses it: run a filter cascade, form the loss's seeds from its output,
// then sweep back.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

enum { TAPS = 5 };

static void cascade(int n, int stages, const double *taps, const double *input, double *output) {
  double *signal = malloc(n * sizeof(double));
  for (int i = 0; i < n; i++) output[i] = input[i];
  for (int stage = 0; stage < stages; stage++) {
    for (int i = 0; i < n; i++) signal[i] = output[i];
    for (int i = TAPS - 1; i < n; i++) {
      double sum = 0;
      for (int j = 0; j < TAPS; j++) sum += taps[stage * TAPS + j] * signal[i - j];
      output[i] = sum / sqrt(1 + sum * sum);
    }
  }
  free(signal);
}

static int n, stages;
static double *taps, *d_taps, *input, *output, *seeds, *target;

void setup(const int *size) {
  n = size[0], stages = size[1];
  taps = uniform(stages * TAPS, -0.2, 0.7), d_taps = gradient_for(taps, stages * TAPS);
  input = uniform(n, -1, 1), target = uniform(n, -1, 1), output = zeros(n), seeds = zeros(n);
}

double primal(void) {
  cascade(n, stages, taps, input, output);
  double loss = 0;
  for (int i = 0; i < n; i++) loss += 0.5 * (output[i] - target[i]) * (output[i] - target[i]);
  return loss;
}

void derivative(void) {
  void *tape = __enzyme_augmentfwd((void *)cascade, n, stages, enzyme_dup, taps, d_taps, enzyme_const, input,
                                   enzyme_dup, output, seeds);
  for (int i = 0; i < n; i++) seeds[i] = output[i] - target[i];
  __enzyme_reverse((void *)cascade, n, stages, enzyme_dup, taps, d_taps, enzyme_const, input,
                   enzyme_dup, output, seeds, tape);
}
