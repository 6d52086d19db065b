// Time stepping that swaps two aligned buffers, so each pointer names both in turn.
#include <stdlib.h>

#include "../check.h"

double diffuse(const double *x, int n) {
  double *now = aligned_alloc(64, 64), *next;
  if (posix_memalign((void **)&next, 64, 64)) abort();
  for (int i = 0; i < n; i++) now[i] = x[i];
  for (int step = 0; step < 2 * n + 1; step++) {
    for (int i = 0; i < n; i++) next[i] = now[i] + 0.2 * now[i] * (now[(i + 1) % n] - now[(i + n - 1) % n]);
    double *old = now;
    now = next, next = old;
  }
  double result = now[0] * next[1];
  free(now);
  free(next);
  return result;
}

int main(void) { return CHECK(diffuse, 0.3, 0.8, 1.1, 0.6, 0.2); }
