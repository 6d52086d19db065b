// Matrices big enough for the blocked product kernel, with array expressions and reductions.
#include <Eigen/Core>

#include "../check.h"

using namespace Eigen;

double layers(const double *x, int n) {
  int size = 4 * n + 1;
  MatrixXd a(size, size);
  for (int i = 0; i < size; i++)
    for (int j = 0; j < size; j++) a(i, j) = x[(i + j) % n] / (1 + i + 2 * j);
  MatrixXd product = a * a.transpose();
  VectorXd v = VectorXd::LinSpaced(size, x[0], x[1]);
  v = (product * v).array().tanh();
  return v.dot(a.colwise().sum()) + v.maxCoeff() + v.array().exp().mean();
}

int main() { return CHECK(layers, 0.3, -0.8, 1.1); }
