// A recurrence loses the masks of its fixed factors, but only while those are finite.
#include "check.h"

static void smooth(double *u, int n, double factor) {
  for (int i = 1; i < n; i++) u[i] += factor * u[i - 1];
}

int main(void) {
  volatile int n = 3;
  double u[] = {1, 2, 3}, du[] = {0, 0, 1}, v[] = {1, 2, 3}, dv[] = {1, 0, 0};
  volatile double half = 0.5, huge = INFINITY;
  __enzyme_autodiff((void *)smooth, u, du, n, enzyme_const, half);
  __enzyme_autodiff((void *)smooth, v, dv, n, enzyme_const, huge);
  return EXPECT(du[0], 0.25) | EXPECT(du[1], 0.5) | EXPECT(dv[0], 1) | EXPECT(dv[1], 0);
}
