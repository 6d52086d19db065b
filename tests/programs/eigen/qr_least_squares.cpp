// A parabola is fitted through active abscissae by Householder QR.
#include <Eigen/QR>

#include "../check.h"

using namespace Eigen;

double fitted_curvature(const double *x, int n) {
  Map<const ArrayXd> t(x, n);
  MatrixXd design(n, 3);
  design << VectorXd::Ones(n), t.matrix(), t.square().matrix();
  VectorXd observed = t.sin(), coefficients = design.householderQr().solve(observed);
  return coefficients[2];
}

int main() { return CHECK(fitted_curvature, 0.3, -0.8, 1.1, 0.6, 1.9); }
