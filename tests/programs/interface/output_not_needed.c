// An enzyme_dupnoneed output carries its derivative, even though the function reads it back.
#include "../check.h"

void __enzyme_fwddiff_void(void *, ...);

void powers(const double *x, double *y) {
  y[0] = *x;
  for (int i = 1; i < 3; i++) y[i] = y[i - 1] * *x;
}

int main(void) {
  double x = 2, dx = 0, one = 1, y[3], seed[3] = {1, 10, 100}, dy[3];
  __enzyme_autodiff((void *)powers, enzyme_dup, &x, &dx, enzyme_dupnoneed, y, seed);
  __enzyme_fwddiff_void((void *)powers, enzyme_dup, &x, &one, enzyme_dupnoneed, y, dy);
  return EXPECT(dx, 1 + 10 * 2 * x + 100 * 3 * x * x) | EXPECT(dy[0], 1) | EXPECT(dy[1], 2 * x) |
         EXPECT(dy[2], 3 * x * x);
}
