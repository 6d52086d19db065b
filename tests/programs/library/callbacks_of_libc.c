// Sorting and searching call back into the program.
// flags: -D_GNU_SOURCE
#include <stdlib.h>

#include "../check.h"

typedef struct { int key; double value; } Entry;

static int by_key(const void *a, const void *b) { return ((const Entry *)a)->key - ((const Entry *)b)->key; }

static int by_distance(const void *a, const void *b, void *centre) {
  return fabs(*(const double *)a - *(double *)centre) > fabs(*(const double *)b - *(double *)centre) ? 1 : -1;
}

double looked_up(const double *x, int n) {
  Entry *entries = reallocarray(NULL, n, sizeof *entries);
  for (int i = 0; i < n; i++) entries[i] = (Entry){i * 3 % n, x[i] * x[0]};
  qsort(entries, n, sizeof *entries, by_key);
  double sum = strtod("0.5 and more", NULL);
  for (Entry wanted = {0}; wanted.key < n + 2; wanted.key++) {
    Entry *found = bsearch(&wanted, entries, n, sizeof *entries, by_key);
    sum = cos(sum) + (found ? found->value : 1);
  }
  free(entries);
  return sum;
}

double nearest(const double *x, int n) {
  double copy[] = {x[0], x[1], x[2], x[3]}, centre = x[0] + x[2];
  qsort_r(copy, n, sizeof *copy, by_distance, &centre);
  return copy[0] * copy[1] - copy[3];
}

int main(void) { return CHECK(looked_up, 0.3, -0.8, 1.1, 0.6) | CHECK(nearest, 0.3, -0.8, 1.1, 0.6); }
