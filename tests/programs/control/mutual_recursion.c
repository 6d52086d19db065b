// Two functions call each other, keep locals alive across the calls and write through a pointer.
#include "../check.h"

double odd_level(const double *x, int n, double *carry);

double even_level(const double *x, int n, double *carry) {
  if (n == 1) return *carry *= x[0];
  double local = sin(*carry), left = odd_level(x, n / 2, &local);
  return left * odd_level(x + n / 2, n - n / 2, carry) + local;
}

double odd_level(const double *x, int n, double *carry) {
  *carry += x[0];
  return cos(even_level(x, n, carry)) + *carry;
}

double fold(const double *x, int n) {
  double carry = 0.5;
  return even_level(x, n, &carry) * carry;
}

int main(void) { return CHECK(fold, 0.3, -0.8, 1.1, 0.6, -0.2, 0.9, 0.4); }
