// Log likelihood of a hidden Markov model with Gaussian emissions, by the scaled forward algorithm.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static double log_likelihood(int states, int length, const double *transition, const double *emission,
                             const double *seen) {
  double *belief = malloc(states * sizeof(double)), *next = malloc(states * sizeof(double)), total = 0;
  for (int i = 0; i < states; i++) belief[i] = 1.0 / states;
  for (int t = 0; t < length; t++) {
    double scale = 0;
    for (int j = 0; j < states; j++) {
      double arriving = 0, z = (seen[t] - emission[2 * j]) / emission[2 * j + 1];
      for (int i = 0; i < states; i++) arriving += belief[i] * transition[i * states + j];
      scale += next[j] = arriving * exp(-z * z / 2) / emission[2 * j + 1];
    }
    for (int j = 0; j < states; j++) belief[j] = next[j] / scale;
    total += log(scale);
  }
  free(belief), free(next);
  return total;
}

static int states, length;
static double *transition, *d_transition, *emission, *d_emission, *seen;

void setup(const int *size) {
  states = size[0], length = size[1];
  transition = uniform(states * states, 0.1, 1), d_transition = gradient_for(transition, states * states);
  emission = uniform(2 * states, 0.5, 2), d_emission = gradient_for(emission, 2 * states);
  seen = uniform(length, 0, 3);
}

double primal(void) { return log_likelihood(states, length, transition, emission, seen); }

void derivative(void) {
  __enzyme_autodiff((void *)log_likelihood, states, length, enzyme_dup, transition, d_transition, enzyme_dup,
                    emission, d_emission, enzyme_const, seen);
}
