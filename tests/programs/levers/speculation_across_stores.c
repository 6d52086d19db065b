// Updates of one shadow follow each other in a block, and one of them has to be taken back.
#include "check.h"

static void kick(double *v, const double *x, int i, int j) {
  double scale = sqrt(x[i] * x[j]);
  v[i] = v[i] * x[j] + scale * v[j];
  v[j] = v[j] * x[i] - scale * v[i];
  v[2] = v[2] * v[2] * x[2];
}

int main(void) {
  volatile int i = 0, j = 1;
  // The slope of the root is infinite, but only v[2] is asked for.
  double x[] = {0, 2, 3}, dx[] = {1, 1, 1}, v[] = {4, 5, 6}, dv[] = {0, 0, 1};
  __enzyme_autodiff((void *)kick, v, dv, x, dx, i, j);
  int bad = EXPECT(dx[0], 1) | EXPECT(dx[1], 1) | EXPECT(dx[2], 37) | EXPECT(dv[0], 0) | EXPECT(dv[2], 36);
  // Here it is x[j] that is zero, v[j] is v[2], and the root is multiplied by zero.
  double y[] = {3, 1, 0}, dy[] = {0, 0, 0}, w[] = {4, 5, 0}, dw[] = {1, 1, 1};
  j = 2;
  __enzyme_autodiff((void *)kick, w, dw, y, dy, i, j);
  return bad | EXPECT(dy[0], 0) | EXPECT(dy[2], 4) | EXPECT(dw[0], 0) | EXPECT(dw[1], 1) | EXPECT(dw[2], 0);
}
