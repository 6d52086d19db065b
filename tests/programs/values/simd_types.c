// Explicit vector types: lane-wise arithmetic, a shuffle, and lanes chosen at run time.
#include "../check.h"

typedef double Lanes __attribute__((vector_size(16)));

__attribute__((noinline)) Lanes swapped(Lanes v) { return __builtin_shufflevector(v, v, 1, 0); }

double mix(const double *x, int n) {
  Lanes state = {x[0], x[1]};
  for (int i = 2; i < n; i++) {
    state = state * swapped(state) / (1 + state * state) + x[i];
    state[i % 2] *= x[0];
  }
  return state[0] - 2 * state[n % 2];
}

int main(void) { return CHECK(mix, 0.7, -0.4, 0.9, 0.3, 1.2); }
