// The compiler evaluates both arms and selects; the NaN or infinity in the other one must not leak.
// flags: -fno-math-errno
#include "../check.h"

double guarded(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    sum += x[i] > 0 ? sqrt(x[i]) : 2 * x[i];
    double gap = x[i] - x[0];
    sum += i > 0 ? 1 / gap : 0;
    sum += fabs(x[i]) < 1 ? asin(x[i]) : x[i];
  }
  return sum;
}

int main(void) { return CHECK(guarded, 0.5, -0.7, 2.0, -3.0); }
