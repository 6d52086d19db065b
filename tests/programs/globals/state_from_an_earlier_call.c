// What an earlier call left in a global is a constant to the next call: no stale derivative survives.
#include "../check.h"

double memory = 1;

double remember(const double *x) { return memory *= *x; }

int main(void) {
  double x = 3, one = 1, first = 0, second = 0;
  __enzyme_autodiff((void *)remember, enzyme_dup, &x, &first);
  __enzyme_autodiff((void *)remember, enzyme_dup, &x, &second);
  double third = __enzyme_fwddiff((void *)remember, enzyme_dup, &x, &one);
  double fourth = __enzyme_fwddiff((void *)remember, enzyme_dup, &x, &one);
  return EXPECT(first, 1) | EXPECT(second, 3) | EXPECT(third, 9) | EXPECT(fourth, 27) | EXPECT(memory, 81);
}
