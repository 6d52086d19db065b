// An atomic count shares a struct with an indexed array of active values.
#include <stdatomic.h>

#include "../check.h"

typedef struct { atomic_int count; double value[4]; } Shared;

__attribute__((noinline)) static int claim(Shared *shared) {
  int seen = atomic_load(&shared->count);
  while (!atomic_compare_exchange_weak(&shared->count, &seen, seen + 1)) {}
  return seen;
}

double filled(const double *x, int n) {
  Shared shared = {0};
  for (int i = 0; i < n; i++) shared.value[claim(&shared)] = x[i] * x[0];
  return shared.value[n - 1] * shared.value[n - 2];
}

int main(void) { return CHECK(filled, 0.3, 1.2, -0.7); }
