// flags: -Wall -Wextra -Werror
#include <enzyme/enzyme.h>
#include <math.h>
#include <stdio.h>
#define EXPECT(got, want) (fabs((got) - (want)) < 1e-9 ? 0 : printf("%s: got %g\n", #got, (double)(got)))

ENZYMPY_INACTIVE static double frozen(double x) { return x * x; }
static double scaled(double x) { return x * frozen(x); }
static double cubic(const double *x, int n) { return x[0] * x[0] * x[n - 1]; }
static double waves(const double *x, int n) { return sin(x[0] * x[n - 1]); }
static void polar(const double *x, int n, double *y) { y[0] = x[0] * cos(x[1]), y[1] = x[0] * sin(x[1]), y[2] = n * x[1]; }

int main(void) {
  double x[] = {2, 3}, g[2], J[6], H[4], W[4];
  enzympy_gradient(cubic, x, 2, g);
  int bad = enzympy_jacobian(polar, x, 2, 3, J) | enzympy_hessian(cubic, x, 2, H) | enzympy_hessian(waves, x, 2, W);
  bad |= EXPECT(__enzyme_autodiff((void *)scaled, 3.0), 9) | EXPECT(g[0], 12) | EXPECT(g[1], 4);
  bad |= EXPECT(J[1], -2 * sin(3)) | EXPECT(J[2], sin(3)) | EXPECT(J[4], 0) | EXPECT(J[5], 2);
  bad |= EXPECT(H[0], 6) | EXPECT(H[1], 4) | EXPECT(H[2], 4) | EXPECT(H[3], 0) | EXPECT(W[1], cos(6) - 6 * sin(6));
  return bad != 0;
}
