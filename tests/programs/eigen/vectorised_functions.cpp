// Eigen's own SIMD versions of libm round by adding a huge constant, and take floats apart by their bits.
#include <Eigen/Core>

#define STEP 1e-2
#define TOLERANCE 3e-3
#include "../check.h"

template <class Scalar> double waves(const double *x, int n) {
  Eigen::Array<Scalar, 4, 1> a = Eigen::Map<const Eigen::Array4d>(x).cast<Scalar>();
  return (a.sin() + 2 * (3 * a).cos() + a.exp() + a.tanh()).sum();
}

template <class Scalar> double roots(const double *x, int n) {
  Eigen::Array<Scalar, 4, 1> a = Eigen::Map<const Eigen::Array4d>(x).cast<Scalar>();
  return (a.abs().log() + a.abs().sqrt() + (a + 3).rsqrt() + a * (a.floor() + a.round())).sum();
}

#define CHECK_BOTH(f) CHECK(f<float>, 0.4, -0.8, 1.1, 2.6) | CHECK(f<double>, 0.4, -0.8, 1.1, 2.6)

int main() { return CHECK_BOTH(waves) | CHECK_BOTH(roots); }
