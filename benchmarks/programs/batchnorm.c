// Squared output of a stack of residual blocks: batch normalisation, GELU and a depthwise filter in time.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

enum { BLOCKS = 3, TAPS = 5 };

typedef struct {
  double scale, shift, filter[TAPS];
} Channel;

static double gelu(double x) { return x * (1 + tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2; }

static void block(const Channel *weights, int channels, int length, double *x, double *activation) {
  for (int c = 0; c < channels; c++) {
    double mean = 0, variance = 0;
    for (int t = 0; t < length; t++) mean += x[t * channels + c] / length;
    for (int t = 0; t < length; t++) variance += pow(x[t * channels + c] - mean, 2) / length;
    double gain = weights[c].scale / sqrt(variance + 1e-5);
    for (int t = 0; t < length; t++)
      activation[t * channels + c] = gelu(gain * (x[t * channels + c] - mean) + weights[c].shift);
  }
  for (int t = 0; t < length; t++)
    for (int k = 0; k < TAPS && k <= t; k++)
      for (int c = 0; c < channels; c++)
        x[t * channels + c] += weights[c].filter[k] * activation[(t - k) * channels + c];
}

static double loss(const Channel *weights, int channels, int length, const double *input) {
  int count = channels * length;
  double *x = malloc(count * sizeof *x), *activation = malloc(count * sizeof *activation), total = 0;
  for (int i = 0; i < count; i++) x[i] = input[i];
  for (int b = 0; b < BLOCKS; b++) block(weights + b * channels, channels, length, x, activation);
  for (int i = 0; i < count; i++) total += x[i] * x[i];
  free(x), free(activation);
  return total / count;
}

static int channels, length;
static double *weights, *d_weights, *input;

void setup(const int *size) {
  channels = size[0], length = size[1];
  int count = BLOCKS * channels * (2 + TAPS);
  weights = uniform(count, -0.4, 0.8), d_weights = gradient_for(weights, count);
  input = uniform(channels * length, -1, 1);
}

double primal(void) { return loss((Channel *)weights, channels, length, input); }

void derivative(void) {
  __enzyme_autodiff((void *)loss, enzyme_dup, weights, d_weights, channels, length, enzyme_const, input);
}
