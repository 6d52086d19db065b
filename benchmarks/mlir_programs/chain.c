#include "both.h"

static double loss(long n, const double *x, const double *w) {
  double total = 0;
  for (long i = 0; i < n; i++) {
    double error = tanh(x[i] * w[i] + 0.5) * exp(-(x[i] * x[i])) - w[i];
    total += error * error;
  }
  return total;
}

static long n;
static double *x, *dx, *w, *dw;

void setup(const int *size) {
  n = size[0];
  x = uniform(n, -1, 1), dx = gradient_for(x, n);
  w = uniform(n, -1, 1), dw = gradient_for(w, n);
}

double primal(void) { return loss(n, x, w); }

void _mlir_ciface_gradient(Vector *, Vector *, Vector *);

void derivative(void) {
  Vector fresh[2];
#ifdef MLIR
  _mlir_ciface_gradient(fresh, VECTOR(x, n), VECTOR(w, n));
#else
  fresh[0].data = zeros(n), fresh[1].data = zeros(n);
  __enzyme_autodiff((void *)loss, n, x, fresh[0].data, w, fresh[1].data);
#endif
  hand_in(dx, fresh[0].data, n);
  hand_in(dw, fresh[1].data, n);
}
