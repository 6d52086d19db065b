#include "both.h"

static double loss(long n, long steps, const double *start) {
  long size = n * n * sizeof(double);
  double *u = memcpy(malloc(size), start, size), *next = memcpy(malloc(size), start, size), total = 0;
  for (long step = 0; step < steps; step++) {
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++) {
        long at = i * n + j;
        double laplacian = u[at - n] + u[at + n] + u[at - 1] + u[at + 1] - 4 * u[at];
        next[at] = u[at] + 0.2 * u[at] * laplacian;
      }
    double *old = u;
    u = next, next = old;
  }
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) total += u[i * n + j] * u[i * n + j];
  free(u);
  free(next);
  return total;
}

static long n, steps;
static double *start, *d_start;

void setup(const int *size) {
  n = size[0], steps = size[1];
  start = uniform(n * n, 0.1, 1), d_start = gradient_for(start, n * n);
}

double primal(void) { return loss(n, steps, start); }

void _mlir_ciface_gradient(Matrix *, Matrix *, long);

void derivative(void) {
  Matrix fresh;
#ifdef MLIR
  _mlir_ciface_gradient(&fresh, MATRIX(start, n), steps);
#else
  fresh.data = zeros(n * n);
  __enzyme_autodiff((void *)loss, n, steps, start, fresh.data);
#endif
  hand_in(d_start, fresh.data, n * n);
}
