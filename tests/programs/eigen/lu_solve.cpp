// A linear solve and a determinant by LU with partial pivoting.
#include <Eigen/LU>

#include "../check.h"

using namespace Eigen;

double solve(const double *x, int n) {
  PartialPivLU<MatrixXd> lu(Map<const MatrixXd>(x, 3, 3));
  VectorXd solution = lu.solve(Map<const VectorXd>(x + 9, 3));
  return solution.squaredNorm() + lu.determinant();
}

int main() { return CHECK(solve, 0.2, 1.1, -0.7, 1.5, 0.3, 0.8, -0.9, 2.0, 0.4, 1.0, -2.0, 0.5); }
