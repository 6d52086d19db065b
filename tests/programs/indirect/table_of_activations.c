// A function pointer is chosen at run time from a table of our functions and libm's.
#include "../check.h"

static double softplus(double v) { return log1p(exp(v)); }
static double constant(double v) { return 0.5; }
double (*activation[])(double) = {softplus, tanh, constant, sin};

double network(const double *x, int n) {
  double signal = 1;
  for (int i = 0; i < n; i++) signal += activation[i % 4](signal * x[i]);
  return signal;
}

int main(void) { return CHECK(network, 0.3, -0.8, 1.1, 0.6, -0.2); }
