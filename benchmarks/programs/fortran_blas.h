// The Fortran names of the routines that the programs use. Enzyme's gradient of `cblas_dgemm` does not link.
#pragma once

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);
void dpotrf_(const char *, const int *, double *, const int *, int *);
void dpotrs_(const char *, const int *, const int *, const double *, const int *, double *, const int *, int *);

// c = a * b, where a is square and the others have `columns` columns.
static inline void multiply(int rows, int columns, const double *a, const double *b, double *c) {
  const double one = 1, zero = 0;
  dgemm_("N", "N", &rows, &columns, &rows, &one, a, &rows, b, &rows, &zero, c, &rows);
}
