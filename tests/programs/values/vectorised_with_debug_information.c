// At -O2 these loops reach us vectorised, with reductions, remainder loops and debug records.
// flags: -g -fassociative-math -fno-signed-zeros -fno-trapping-math -fno-math-errno
#include "../check.h"

double spectrum(const double *x, int n) {
  int length = 9 * n + 2;
  double ramp[64], mirrored[64], sum = 0;
  for (int i = 0; i < length; i++) ramp[i] = x[0] + x[1] * i / length;
  for (int i = 0; i < length; i++) mirrored[i] = ramp[length - 1 - i] > 0.9 ? sqrt(ramp[i]) : x[2] * ramp[i];
  for (int i = 0; i < length / 2; i++) sum += mirrored[2 * i] * ramp[2 * i + 1];
  return sum;
}

int main(void) { return CHECK(spectrum, 0.41, 1.3, -0.7); }
