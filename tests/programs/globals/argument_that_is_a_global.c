// The function reaches the same array through its argument and by name.
#include "../check.h"

double state[3] = {0.5, 1.5, -2};

__attribute__((noinline)) static void square_first(void) { state[0] *= state[0]; }

double both_ways(const double *p) {
  square_first();
  return p[0] * state[1] + p[2];
}

int main(void) {
  double gradient[3] = {0};
  __enzyme_autodiff((void *)both_ways, state, gradient);
  return EXPECT(gradient[0], 2 * 0.5 * 1.5) | EXPECT(gradient[1], 0.25) | EXPECT(gradient[2], 1);
}
