// The C library sorts active values, calling back to compare them.
#include <stdlib.h>

#include "../check.h"

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median_times_range(const double *x, int n) {
  double sorted[8];
  for (int i = 0; i < n; i++) sorted[i] = sin(x[i]);
  qsort(sorted, n, sizeof *sorted, ascending);
  return sorted[n / 2] * (sorted[n - 1] - sorted[0]);
}

int main(void) { return CHECK(median_times_range, 0.3, -0.8, 1.1, 0.6, -0.2); }
