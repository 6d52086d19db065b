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

int main() { return CHECK(pose_error, 0.3, -0.8, 1.1, 0.6); }
