// Reverse mode adds to the shadows of what is read, zeroes those of what is overwritten, and leaves
// the rest alone. Primal memory ends as the function leaves it.
#include "../check.h"

void update(const double *x, double *y) {
  y[0] = *x * *x;
  y[1] += 3 * *x;
}

int main(void) {
  double x = 3, dx = 10, y[3] = {5, 6, 7}, dy[3] = {1, 2, 4};
  __enzyme_autodiff((void *)update, enzyme_dup, &x, &dx, enzyme_dup, y, dy);
  return EXPECT(dx, 10 + 2 * 3 + 2 * 3) | EXPECT(dy[0], 0) | EXPECT(dy[1], 2) | EXPECT(dy[2], 4) |
         EXPECT(y[0], 9) | EXPECT(y[1], 15) | EXPECT(y[2], 7);
}
