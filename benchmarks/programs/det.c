// Determinant by recursive expansion in minors along the top row.
#include <stdlib.h>

#include "bench.h"

// The minor has the rows from `row` on, and the columns of the list that starts at next[n].
static double minor_determinant(const double *a, int n, int row, int *next) {
  if (row == n - 1) return a[row * n + next[n]];
  double sum = 0, sign = 1;
  for (int previous = n, column = next[n]; column < n; previous = column, column = next[column]) {
    next[previous] = next[column];
    sum += sign * a[row * n + column] * minor_determinant(a, n, row + 1, next);
    next[previous] = column;
    sign = -sign;
  }
  return sum;
}

static double determinant(const double *a, int n) {
  int *next = malloc((n + 1) * sizeof(int));
  for (int column = 0; column < n; column++) next[column] = column + 1;
  next[n] = 0;
  double result = minor_determinant(a, n, 0, next);
  free(next);
  return result;
}

static int n;
static double *a, *d_a;

void setup(const int *size) {
  n = size[0];
  a = uniform(n * n, -1, 1), d_a = gradient_for(a, n * n);
}

double primal(void) { return determinant(a, n); }

void derivative(void) { __enzyme_autodiff((void *)determinant, enzyme_dup, a, d_a, n); }
