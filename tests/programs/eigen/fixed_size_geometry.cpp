// Small matrices: a rotation, cross products, an inverse and a determinant.
#include <Eigen/Dense>

#include "../check.h"

using namespace Eigen;

double pose_error(const double *x, int n) {
  Vector3d axis(x[0], x[1], x[2]), arm(1, x[3], 2);
  Matrix4d pose = Matrix4d::Identity() * x[3];
  pose.topLeftCorner<3, 3>() = AngleAxisd(axis.norm(), axis.normalized()).toRotationMatrix();
  pose.topRightCorner<3, 1>() = axis.cross(arm);
  return (pose.inverse() * arm.homogeneous()).squaredNorm() + (pose * pose.transpose()).determinant();
}

// Eigen's shuffles leave lanes undefined, and their adjoint of zero must not make them matter.
volatile int steps = 2;

double filter_misfit(const double *x, int n) {
  Vector4d state = Vector4d::Zero();
  Matrix4d cov = Matrix4d::Identity(), f = cov;
  f.topRightCorner<2, 2>() = 0.1 * Matrix2d::Identity();
  Matrix<double, 2, 4> h = Matrix<double, 2, 4>::Identity();
  double total = 0;
  for (int step = 0; step < steps; step++) {
    state = f * state, cov = f * cov * f.transpose() + 0.01 * Matrix4d::Identity();
    Matrix2d s = h * cov * h.transpose() + *x * Matrix2d::Identity();
    Vector2d r = Vector2d(1, 2) - h * state;
    Matrix<double, 4, 2> gain = cov * h.transpose() * s.inverse();
    state += gain * r, cov -= gain * h * cov;
    total += r.dot(s.inverse() * r) + log(s.determinant());
  }
  return total + cov.inverse().trace();
}

int main() { return CHECK(pose_error, 0.3, -0.8, 1.1, 0.6) | CHECK(filter_misfit, 2.0); }
