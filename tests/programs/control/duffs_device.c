// Horner's rule with a switch that jumps into the middle of its loop.
#include "../check.h"

double horner(const double *x, int n) {
  double t = *x++, sum = 0;
  int rounds = (n + 1) / 3;
  switch ((n - 1) % 3) {
    case 0: do { sum = sum * t + *x++;
    case 2:      sum = sum * t + *x++;
    case 1:      sum = sum * t + *x++;
            } while (--rounds > 0);
  }
  return sum;
}

int main(void) {
  return CHECK(horner, 0.7, 1, 2, 3, 4) | CHECK(horner, 0.7, 1, 2, 3, 4, 5) |
         CHECK(horner, 0.7, 1, 2, 3, 4, 5, 6);
}
