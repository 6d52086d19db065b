// Recursive adaptive Simpson quadrature of a damped oscillation, and its tangent for the damping.
#include <cmath>

#include "bench.h"

namespace {

struct Sample {
  double x, y;
};

double simpson(Sample left, Sample middle, Sample right) {
  return (right.x - left.x) / 6 * (left.y + 4 * middle.y + right.y);
}

template <class Function> Sample midway(const Function &f, Sample left, Sample right) {
  double x = (left.x + right.x) / 2;
  return {x, f(x)};
}

template <class Function>
double refine(const Function &f, Sample left, Sample middle, Sample right, double tolerance) {
  Sample first = midway(f, left, middle), second = midway(f, middle, right);
  double coarse = simpson(left, middle, right);
  double fine = simpson(left, first, middle) + simpson(middle, second, right);
  if (std::abs(fine - coarse) < 15 * tolerance) return fine + (fine - coarse) / 15;
  return refine(f, left, first, middle, tolerance / 2) + refine(f, middle, second, right, tolerance / 2);
}

double integral(double damping, int frequency) {
  auto f = [&](double x) { return std::exp(-damping * x) * std::sin(frequency * x * x) / (1 + x); };
  Sample left{0, f(0)}, right{3, f(3)};
  return refine(f, left, midway(f, left, right), right, 1e-8);
}

int frequency;
double *damping, *slope;

}  // namespace

void setup(const int *size) {
  frequency = size[0];
  damping = uniform(1, 0.5, 1), slope = derivatives(1);
}

double primal() { return integral(*damping, frequency); }

void derivative() { *slope = __enzyme_fwddiff_scalar((void *)integral, *damping, 1.0, frequency); }
