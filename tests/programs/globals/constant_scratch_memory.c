// The caller marks a work array enzyme_const, yet active values pass through it.
#include "../check.h"

__attribute__((noinline)) void square_each(const double *x, double *work, int n) {
  for (int i = 0; i < n; i++) work[i] = x[i] * x[i];
}

double neighbours(const double *x, double *work, int n) {
  square_each(x, work, n);
  double sum = 0;
  for (int i = 1; i < n; i++) sum += work[i - 1] * work[i];
  return sum;
}

int main(void) {
  double x[3] = {1, 2, 3}, dx[3] = {0}, work[3], direction[3] = {1, 1, 1};
  __enzyme_autodiff((void *)neighbours, enzyme_dup, x, dx, enzyme_const, work, 3);
  double slope = __enzyme_fwddiff((void *)neighbours, enzyme_dup, x, direction, enzyme_const, work, 3);
  return EXPECT(dx[0], 2 * 1 * 4) | EXPECT(dx[1], 2 * 2 * (1 + 9)) | EXPECT(dx[2], 2 * 3 * 4) |
         EXPECT(slope, dx[0] + dx[1] + dx[2]) | EXPECT(work[2], 9);
}
