// A model with no header of ours, whose pointers have no stated shape.
#include <stdbool.h>
#include <stdlib.h>

double __enzyme_sample(void *, void *, const char *, ...);
double __enzyme_observe(double, void *, const char *, ...);

static double draw(double mean) {
  for (int i = 0; i < 12; i++) mean += drand48() - 0.5;
  return mean;
}
static double normal(double mean, double x) { return -0.5 * (x - mean) * (x - mean); }
__attribute__((annotate("enzyme_support=positive"))) static double half(double mean, double x) { return normal(mean, x); }

void groups(int n, const int *group, const bool *seen, float *y, float decay) {
  double mean[2] = {__enzyme_sample(draw, normal, "a", 0.0), __enzyme_sample(draw, half, "b", 0.0)};
  for (int i = 0; i < n; i++) {
    y[i] *= decay;
    if (seen[i]) __enzyme_observe(y[i], normal, "y", mean[group[i]]);
  }
}
