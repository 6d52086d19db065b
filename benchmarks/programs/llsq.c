// Least-squares fit of a polynomial to the sign function on [-1, 1].
#include "bench.h"

static double misfit(int points, int terms, const double *coefficient) {
  double total = 0;
  for (int i = 0; i < points; i++) {
    double t = -1 + 2.0 * i / (points - 1);
    double residual = (t > 0) - (t < 0), power = 1;
    for (int j = 0; j < terms; j++) {
      residual -= coefficient[j] * power;
      power *= t;
    }
    total += residual * residual;
  }
  return total / 2;
}

static int points, terms;
static double *coefficient, *d_coefficient;

void setup(const int *size) {
  points = size[0], terms = size[1];
  coefficient = uniform(terms, -1, 1), d_coefficient = gradient_for(coefficient, terms);
}

double primal(void) { return misfit(points, terms, coefficient); }

void derivative(void) {
  __enzyme_autodiff((void *)misfit, points, terms, enzyme_dup, coefficient, d_coefficient);
}
