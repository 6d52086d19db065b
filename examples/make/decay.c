#include <math.h>

#include "model.h"

static int recorded;

void record(double error) { recorded += isfinite(error); }
int evaluations(void) { return recorded; }

double misfit(const double *p, const double *samples, int count) {
  double sum = 0;
  for (int t = 0; t < count; t++) sum += pow(p[0] * exp(-softplus(p[1]) * t) - samples[t], 2);
  record(sum);
  return sum;
}
