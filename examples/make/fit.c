/* Fits a decay to samples by gradient descent. */
#include <enzyme/enzyme.h>
#include <math.h>
#include <stdio.h>

#include "model.h"

int main(void) {
  double samples[10], p[2] = {1, 0};
  for (int t = 0; t < 10; t++) samples[t] = 2 * exp(-0.5 * t);
  for (int step = 0; step < 1000; step++) {
    double slope[2] = {0};
    __enzyme_autodiff((void *)misfit, p, slope, enzyme_const, samples, 10);
    for (int i = 0; i < 2; i++) p[i] -= 0.05 * slope[i];
  }
  printf("%.3f exp(-%.3f t), after %d evaluations\n", p[0], softplus(p[1]), evaluations());
}
