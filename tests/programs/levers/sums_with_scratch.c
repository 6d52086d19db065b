// Sums that look as if each term could be reversed at once, though only the first can.
#include <stdlib.h>

#include "check.h"

static double *fresh(int n) { return n > 9 ? fresh(n - 1) : calloc(n, sizeof(double)); }

static double product(const double *x, int n) { return n ? *x * product(x + 1, n - 1) : 1; }

static double term(double *scratch, const double *x, int n, int i) {
  for (int k = 0; k < n; k++) scratch[k] = sin(scratch[k] + x[k] * x[i]);
  return product(scratch, n);
}

volatile int three = 3;

double own_scratch(const double *x, int n) {
  double total = 0;
  for (int i = 0, m = three; i < m; i++) {
    double *scratch = fresh(m);
    total += term(scratch, x, m, i), free(scratch);
  }
  return total * x[0] / n;
}

double scratch_from_the_same_call(const double *x, int n) {
  int m = three;
  double total = 0, *kept = fresh(m);
  for (int i = 0; i < m; i++) {
    double *scratch = fresh(m);
    total += term(scratch, x, m, i) + term(kept, x, m, i), free(scratch);
  }
  return free(kept), total;
}

double overwritten_later(const double *x, int n) {
  int m = three;
  double total = 0, *y = fresh(m);
  for (int i = 0; i < m; i++) y[i] = sin(x[i]);
  for (int i = 1; i <= m; i++) total += product(y, i);
  y[m - 2] = x[0];
  total += product(y, m);
  return free(y), total;
}

double weighed_by_itself(const double *x, int n) {
  double total = 0;
  for (int i = 1, m = three; i <= m; i++) total += product(x, i);
  return total > 1 ? 3 * total : total;
}

int main(void) {
  return CHECK(own_scratch, 0.9, 1.2, 0.7) | CHECK(scratch_from_the_same_call, 0.9, 1.2, 0.7) |
         CHECK(overwritten_later, 0.9, 1.2, 0.7) | CHECK(weighed_by_itself, 0.9, 1.2, 0.7);
}
