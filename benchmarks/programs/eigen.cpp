// Prediction error of a linear state-space model with a fixed-gain observer, written with Eigen.
// Eigen's own vectorisation is off: it uses inline assembly, which Enzyme cannot differentiate.
#define EIGEN_DONT_VECTORIZE
#include <Eigen/Core>

#include "bench.h"

using Eigen::Map, Eigen::MatrixXd, Eigen::VectorXd;

static double prediction_error(int n, int steps, const double *dynamics, const double *measurements) {
  const MatrixXd transition = Map<const MatrixXd>(dynamics, n, n);
  const Map<const MatrixXd> measured(measurements, n, steps);
  VectorXd state = VectorXd::Zero(n), predicted(n), innovation(n);
  double total = 0;
  for (int t = 0; t < steps; t++) {
    predicted.noalias() = transition * state;
    innovation = measured.col(t) - predicted;
    total += innovation.squaredNorm();
    state = predicted + 0.5 * innovation;
  }
  return total;
}

static int n, steps;
static double *dynamics, *d_dynamics, *measurements;

void setup(const int *size) {
  n = size[0], steps = size[1];
  dynamics = uniform(n * n, -1.0 / n, 1.0 / n), d_dynamics = gradient_for(dynamics, n * n);
  measurements = uniform(n * steps, 0, 1);
}

double primal() { return prediction_error(n, steps, dynamics, measurements); }

void derivative() {
  __enzyme_autodiff((void *)prediction_error, n, steps, enzyme_dup, dynamics, d_dynamics, enzyme_const,
                    measurements);
}
