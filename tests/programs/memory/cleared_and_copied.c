// memset kills the derivatives of part of a struct, and memcpy carries the rest beside integers.
#include <string.h>

#include "../check.h"

typedef struct { int count; double bin[4]; char label[4]; double last; } Histogram;

double rebinned(const double *x, int n) {
  Histogram current, saved;
  memset(&current, 0, sizeof current);
  double sum = 0;
  for (int i = 0; i < n; i++) {
    current.bin[current.count++ % 4] += x[i] * (1 + current.last);
    current.last = x[i];
    memcpy(&saved, &current, sizeof saved);
    memset(current.bin, 0, i % 3 * sizeof(double));
    for (int b = 0; b < 4; b++) sum += saved.bin[b] * (current.bin[b] + saved.count);
  }
  return sum;
}

int main(void) { return CHECK(rebinned, 0.3, -0.8, 1.1, 0.6, -0.2, 0.9); }
