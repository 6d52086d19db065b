// Floats that are read in bytes or halves while other derivatives reach them too.
#include <stdint.h>

#include "../check.h"

__attribute__((noinline)) static void copy_bytes(void *to, const void *from, int size, int downwards) {
  volatile unsigned char *target = to;
  const volatile unsigned char *source = from;
  for (int i = 0; i < size; i++) {
    int at = downwards ? size - 1 - i : i;
    target[at] = source[at];
  }
}

double copied_twice(const double *x, int n) {
  double first[3], second[3];
  copy_bytes(first, x, n * sizeof(double), 0);
  copy_bytes(second, x, n * sizeof(double), 1);
  return first[0] + 2 * second[0] + x[0] * first[1] + sin(second[1]) * x[1] + first[2] * second[2] * x[2];
}

double copied_in_halves(const double *x, int n) {
  union { double real; volatile uint32_t half[2]; } from, to;
  from.real = x[0] * x[1];
  for (int i = 0; i < n - 1; i++) to.half[i] = from.half[i];
  return to.real * from.real + x[2];
}

int main(void) { return CHECK(copied_twice, 0.3, -1.7, 0.9) | CHECK(copied_in_halves, 0.3, -1.7, 0.9); }
