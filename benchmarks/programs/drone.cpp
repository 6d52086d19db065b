// Cost of a planar drone holding its place in gusts, by Runge-Kutta, for each gain of its controller.
#include <array>
#include <cmath>

#include "bench.h"

namespace {

template <size_t N> using State = std::array<double, N>;

template <size_t N> State<N> advance(State<N> y, double h, const State<N> &rate) {
  for (size_t i = 0; i < N; i++) y[i] += h * rate[i];
  return y;
}

template <size_t N, class Rate> State<N> runge_kutta(const State<N> &y, double h, Rate rate) {
  State<N> a = rate(y), b = rate(advance(y, h / 2, a));
  State<N> c = rate(advance(y, h / 2, b)), d = rate(advance(y, h, c));
  return advance(advance(advance(advance(y, h / 6, a), h / 3, b), h / 3, c), h / 6, d);
}

enum { X, Z, PITCH, VX, VZ, SPIN, COST, STATES };
using Gains = std::array<double, 4>;

double flight(const Gains *gains, int steps, const double *gusts) {
  const Gains &k = *gains;  // on position, speed, pitch and spin
  State<STATES> y{1, -0.5};
  for (int step = 0; step < steps; step++)
    y = runge_kutta(y, 0.02, [&](const State<STATES> &s) -> State<STATES> {
      double climb = 5 * std::tanh(-(k[0] * s[Z] + k[1] * s[VZ]) / 5), thrust = 9.81 + climb;
      double lean = (k[0] * s[X] + k[1] * s[VX]) / 9.81, torque = k[2] * (lean - s[PITCH]) - k[3] * s[SPIN];
      double air = s[VX] - gusts[step], drag = 0.1 * std::sqrt(0.1 + air * air + s[VZ] * s[VZ]);
      double ax = -thrust * std::sin(s[PITCH]) - drag * air;
      double az = thrust * std::cos(s[PITCH]) - 9.81 - drag * s[VZ];
      double cost = s[X] * s[X] + s[Z] * s[Z] + 0.01 * (climb * climb + torque * torque);
      return {s[VX], s[VZ], s[SPIN], ax, az, torque, cost};
    });
  return y[COST];
}

Gains gains{2, 2.5, 40, 10};
int steps;
double *d_gains, *gusts;

}  // namespace

void setup(const int *size) {
  steps = size[0], gusts = uniform(steps, -2, 6), d_gains = gradient_for(gains.data(), gains.size());
}

double primal() { return flight(&gains, steps, gusts); }

void derivative() {
  for (size_t k = 0; k < gains.size(); k++) {
    Gains seed{};
    seed[k] = 1;
    d_gains[k] = __enzyme_fwddiff_scalar((void *)flight, enzyme_dup, &gains, &seed, steps,
                                         enzyme_const, gusts);
  }
}
