// The requested function calls itself, and is also reached through a pointer by a function it calls.
#include "../check.h"

static double scaled(const double *x, int n) { return x[n] * x[0]; }
double nested(const double *x, int n);
static double again(const double *x, int n) { return scaled(x, n) + nested(x, n); }
double (*volatile step)(const double *, int) = again;

double nested(const double *x, int n) {
  if (n == 0) return sin(x[0]);
  return scaled(x, n - 1) * nested(x, n - 1) + step(x, n - 1);
}

int main(void) { return CHECK(nested, 0.7, -0.4, 1.1); }
