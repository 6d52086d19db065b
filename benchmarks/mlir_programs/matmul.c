#include "both.h"

static double loss(long n, const double *a, const double *b) {
  double *c = malloc(n * n * sizeof(double)), total = 0;
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++) c[i * n + j] = 0;
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  }
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) total += c[i * n + j] * c[i * n + j];
  free(c);
  return total;
}

static long n;
static double *a, *da, *b, *db;

void setup(const int *size) {
  n = size[0];
  a = uniform(n * n, -1, 1), da = gradient_for(a, n * n);
  b = uniform(n * n, -1, 1), db = gradient_for(b, n * n);
}

double primal(void) { return loss(n, a, b); }

void _mlir_ciface_gradient(Matrix *, Matrix *, Matrix *, Matrix *);

void derivative(void) {
#ifdef MLIR
  _mlir_ciface_gradient(MATRIX(a, n), MATRIX(da, n), MATRIX(b, n), MATRIX(db, n));
#else
  __enzyme_autodiff((void *)loss, n, a, da, b, db);
#endif
}
