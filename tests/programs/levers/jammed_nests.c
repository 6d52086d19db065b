// Nests whose outer iterations may run side by side, and some that only look as if they might.
// flags: -fno-vectorize -fno-unroll-loops
#include <stdlib.h>

#include "check.h"

static double *filled(const double *x, int n, int count) {
  double *values = malloc(count * sizeof *values);
  for (int i = 0; i < count; i++) values[i] = x[i % n] * cos(i);
  return values;
}

double largest_row(const double *x, int n) {
  double *a = filled(x, n, n * n), largest = -1, last = 0, blend = 0;
  for (int i = 0; i < n; i++) {
    last = 0;
    for (int j = 0; j < n; j++) last += a[i * n + j] * x[j];
    largest = last > largest ? last : largest, blend = 0.5 * blend + sin(last);
  }
  free(a);
  return largest + last * blend;
}

double columns_backwards(const double *x, int n) {
  double *a = filled(x, n, n * n), *y = filled(x, n, n), total = 0;
  for (int i = n - 1; i >= 0; i--) {
    double sum = y[i], power = 1;
    for (int j = 0; j < n; j++) sum += a[j * n + i] * power, power *= x[i];
    y[i] = sum > 0 ? sum : 0;
  }
  for (const double *row = a; row != a + n * n; row += n) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += row[j] * y[j];
    total += sum * sum;
  }
  free(a), free(y);
  return total + x[0];
}

double in_place(const double *x, int n) {
  double *y = filled(x, n, n + 1), bins[2] = {0};
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += y[j] * x[j];
    y[i] = sin(sum);
  }
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += cos(i * x[j]);
    y[i + 1] += y[i] * sum / n, bins[i % 2] = bins[i % 2] * 0.9 + sum;
  }
  double result = y[n] + bins[0] * bins[1];
  free(y);
  return result;
}

#define AT_ALL_SIZES(f)                                                                                    \
  (CHECK(f, 0.7) | CHECK(f, 0.7, -0.4, 0.9, 0.3) | CHECK(f, 0.7, -0.4, 0.9, 0.3, -0.8, 0.2, 0.5) |         \
   CHECK(f, 0.7, -0.4, 0.9, 0.3, -0.8, 0.2, 0.5, 0.6, -0.1))

int main(void) { return AT_ALL_SIZES(largest_row) | AT_ALL_SIZES(columns_backwards) | AT_ALL_SIZES(in_place); }
