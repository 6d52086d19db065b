// Two separate arrays add into overlapping shadows, next to a local that takes most of the stack.
#include "../check.h"

double dot(const double *restrict x, const double *restrict y, int n) {
  double products[600000], sum = 0;
  for (int i = 0; i < n; i++) products[i * 9000] = x[i] * y[i];
  for (int i = 0; i < n; i++) sum += products[i * 9000] + x[i] * y[i];
  return sum;
}

int main(void) {
  double x[64], y[64], both[65] = {0};
  volatile int n = 64;
  for (int i = 0; i < n; i++) x[i] = i, y[i] = 0.5 * i;
  __enzyme_autodiff((void *)dot, x, both, y, both + 1, n);
  int bad = 0;
  for (int i = 1; i < n; i++) bad |= EXPECT(both[i], 2 * (y[i] + x[i - 1]));
  return bad;
}
