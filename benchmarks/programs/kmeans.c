// The k-means cost with its gradient and its Hessian's diagonal, by forward mode over reverse mode.
#include <math.h>

#include "bench.h"

static double cost(int d, int k, int n, const double *points, const double *centres) {
  double total = 0;
  for (int i = 0; i < n; i++) {
    double nearest = INFINITY;
    for (int c = 0; c < k; c++) {
      double distance = 0;
      for (int j = 0; j < d; j++) {
        double gap = points[i * d + j] - centres[c * d + j];
        distance += gap * gap;
      }
      if (distance < nearest) nearest = distance;
    }
    total += nearest;
  }
  return total;
}

static void cost_gradient(int d, int k, int n, const double *points, const double *centres,
                          double *gradient) {
  __enzyme_autodiff((void *)cost, d, k, n, enzyme_const, points, enzyme_dup, centres, gradient);
}

static int d, k, n;
static double *points, *centres, *ones, *gradient, *curvature;

void setup(const int *size) {
  d = size[0], k = size[1], n = size[2];
  points = uniform(n * d, 0, 1), centres = uniform(k * d, 0, 1), ones = uniform(k * d, 1, 1);
  gradient = gradient_for(centres, k * d), curvature = derivatives(k * d);
}

double primal(void) { return cost(d, k, n, points, centres); }

// The Hessian is diagonal, so its product with a vector of ones is all of it.
void derivative(void) {
  __enzyme_fwddiff((void *)cost_gradient, d, k, n, enzyme_const, points, enzyme_dup, centres, ones,
                   enzyme_dup, gradient, curvature);
}
