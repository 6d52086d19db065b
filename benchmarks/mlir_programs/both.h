// What the C and the MLIR version of a program share. With -DMLIR, derivative() calls the MLIR one.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../programs/bench.h"

typedef struct {
  double *allocation, *data;
  long offset, size, stride;
} Vector;

typedef struct {
  double *allocation, *data;
  long offset, sizes[2], strides[2];
} Matrix;

#define VECTOR(data, n) (&(Vector){data, data, 0, n, 1})
#define MATRIX(data, n) (&(Matrix){data, data, 0, {n, n}, {n, 1}})

// The gradient of a tensor is returned in fresh memory, so the C versions make theirs in the same way.
static inline void hand_in(double *gradient, double *fresh, long count) {
  memcpy(gradient, fresh, count * sizeof(double));
  free(fresh);
}
