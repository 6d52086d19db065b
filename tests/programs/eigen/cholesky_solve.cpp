// A Gaussian log density by LLT, and the same solve by LDLT.
#include <Eigen/Cholesky>

#include "../check.h"

using namespace Eigen;

double log_density(const double *x, int n) {
  Map<const VectorXd> v(x, n);
  MatrixXd covariance = v * v.transpose() + MatrixXd::Identity(n, n);
  VectorXd observed = VectorXd::LinSpaced(n, 1, 2);
  LLT<MatrixXd> llt(covariance);
  return observed.dot(llt.solve(observed)) + llt.matrixLLT().diagonal().array().log().sum() +
         covariance.ldlt().solve(observed).sum();
}

int main() { return CHECK(log_density, 0.3, -0.8, 1.1, 0.6); }
