// One call mixes scalars by value, constant and active, with constant and active memory.
#include "../check.h"

typedef struct { double scale, shift; } Gradient;
Gradient __enzyme_autodiff_pair(void *, ...);

double affine(double scale, double fixed, const double *x, const double *weight, double shift) {
  return fixed * scale * (weight[0] * x[0] + weight[1] * x[1]) + shift * shift;
}

int main(void) {
  double x[2] = {1, 2}, dx[2] = {0}, weight[2] = {5, 7}, direction[2] = {1, -1};
  Gradient g = __enzyme_autodiff_pair((void *)affine, enzyme_out, 2.0, enzyme_const, 3.0, enzyme_dup, x, dx,
                                      enzyme_const, weight, 4.0);
  double slope = __enzyme_fwddiff((void *)affine, enzyme_dup, 2.0, 1.0, enzyme_const, 3.0, x, direction,
                                  enzyme_const, weight, 4.0, 0.5);
  return EXPECT(g.scale, 3 * 19) | EXPECT(g.shift, 2 * 4) | EXPECT(dx[0], 6 * 5) | EXPECT(dx[1], 6 * 7) |
         EXPECT(slope, g.scale + dx[0] - dx[1] + 0.5 * g.shift);
}
