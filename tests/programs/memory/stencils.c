// Loops that read neighbouring elements: upwards, downwards, with gaps, in rows, and in place.
#include "../check.h"

double neighbours(const double *x, int n) {
  double a[n], b[n], sum = 0;
  for (int i = 0; i < n; i++) a[i] = sin(x[i]), b[i] = 0;
  for (int pass = 0; pass < n - 9; pass++) {
    for (int i = 1; i < n - 1; i++) b[i] += a[i - 1] * a[i + 1] - 2 * a[i];
    for (int i = n - 4; i >= 0; i--) a[i] = b[i] * b[i + 3] + x[i];
  }
  for (int i = 2; i < n - 3; i += 2) sum += a[i - 2] * a[i + 1] + a[i] * a[i + 2] * a[i + 3];
  for (int i = 1; i < n - 1; i++) a[i] = a[i - 1] * a[i + 1];
  return sum + a[n - 2];
}

double rows(const double *x, int n) {
  int side = n / 3;
  double sum = 0;
  for (int i = 0; i < 3; i++)
    for (int j = 1; j < side - i; j++) sum += (i + j) * x[i * side + j] * x[i * side + j - 1] * sum + x[j];
  return sum;
}

#define POINT 0.3, -0.8, 0.5, 0.9, -0.2, 0.4, 0.7, -0.6, 0.1, 0.8, -0.5, 0.2
int main(void) { return CHECK(neighbours, POINT) | CHECK(rows, POINT); }
