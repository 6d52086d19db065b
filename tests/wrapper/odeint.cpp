// The gradient of a damped oscillator's last position, through an adaptive solver, beside its closed form.
#include <array>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <complex>
#include <cstdio>
#include <enzyme/enzyme.h>
#include <vector>

namespace odeint = boost::numeric::odeint;
using State = std::vector<double>;
const double END = 5;

double solve(const double *p) {
  State state{p[2], 0};
  auto system = [p](const State &x, State &rate, double) {
    rate[0] = x[1];
    rate[1] = -p[0] * x[0] - 2 * p[1] * x[1];
  };
  auto stepper = odeint::make_controlled(1e-11, 1e-11, odeint::runge_kutta_dopri5<State>());
  odeint::integrate_adaptive(stepper, system, state, 0.0, END, 0.01);
  return state[0];
}

std::complex<double> exact(const std::array<std::complex<double>, 3> &p) {
  auto frequency = sqrt(p[0] - p[1] * p[1]);
  return p[2] * exp(-p[1] * END) * (cos(frequency * END) + p[1] / frequency * sin(frequency * END));
}

int main() {
  double p[] = {4, 0.15, 1.5}, gradient[3] = {};
  __enzyme_autodiff((void *)solve, p, gradient);
  for (int i = 0; i < 3; i++) {
    std::array<std::complex<double>, 3> shifted{p[0], p[1], p[2]};
    shifted[i].imag(1e-30);
    std::printf("%.12g %.12g\n", gradient[i], exact(shifted).imag() / 1e-30);
  }
}
