#include <Eigen/Core>

double weighted(const Eigen::MatrixXd &matrix, const Eigen::VectorXd &x) {
  return matrix.row(0).dot(x) + matrix.col(1).squaredNorm();
}
