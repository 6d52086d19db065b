/* Jacobians and Hessians in one call, for C and C++. Matrices are stored row by row. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "markers.h"

#ifdef __cplusplus
extern "C" {
#endif
void __enzyme_autodiff_helper(void *, ...);
void __enzyme_fwddiff_helper(void *, ...);
#ifdef __cplusplus
}
#endif

typedef double enzympy_scalar_function(const double *x, int n);
typedef void enzympy_vector_function(const double *x, int n, double *y);

/* Sets the n elements of `gradient`. */
static inline void enzympy_gradient(enzympy_scalar_function *f, const double *x, int n, double *gradient) {
  for (int i = 0; i < n; i++) gradient[i] = 0;
  __enzyme_autodiff_helper((void *)f, enzyme_dup, x, gradient, enzyme_const, n);
}

/* Sets the m x n matrix `jacobian`, for an f with m outputs. Returns 0, or -1 if memory runs out. */
static inline int enzympy_jacobian(enzympy_vector_function *f, const double *x, int n, int m, double *jacobian) {
  double *dx = (double *)calloc((size_t)n + 2 * (size_t)m + 1, sizeof(double));
  if (!dx) return -1;
  double *y = dx + n, *dy = y + m;
  for (int j = 0; j < n; j++) {
    dx[j] = 1;
    memset(y, 0, 2 * (size_t)m * sizeof(double));
    __enzyme_fwddiff_helper((void *)f, enzyme_dup, x, dx, enzyme_const, n, enzyme_dup, y, dy);
    for (int i = 0; i < m; i++) jacobian[(size_t)i * (size_t)n + (size_t)j] = dy[i];
    dx[j] = 0;
  }
  free(dx);
  return 0;
}

/* The Hessian's own copy of enzympy_gradient, so that plain gradients are not differentiated too. */
static inline void enzympy_inner_gradient(enzympy_scalar_function *f, const double *x, int n, double *gradient) {
  for (int i = 0; i < n; i++) gradient[i] = 0;
  __enzyme_autodiff_helper((void *)f, enzyme_dup, x, gradient, enzyme_const, n);
}

/* Sets the n x n matrix `hessian`. Returns 0, or -1 if memory runs out. */
static inline int enzympy_hessian(enzympy_scalar_function *f, const double *x, int n, double *hessian) {
  double *dx = (double *)calloc(2 * (size_t)n + 1, sizeof(double));
  if (!dx) return -1;
  for (int j = 0; j < n; j++) {
    dx[j] = 1;
    __enzyme_fwddiff_helper((void *)enzympy_inner_gradient, enzyme_const, f, enzyme_dup, x, dx, enzyme_const, n,
                            enzyme_dup, dx + n, hessian + (size_t)j * (size_t)n);
    dx[j] = 0;
  }
  free(dx);
  return 0;
}
