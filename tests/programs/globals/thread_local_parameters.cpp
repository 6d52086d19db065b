// Active values reach a callee through a thread-local struct and a thread-local vector.
// with: parts/offset.cpp
#include <vector>

#include "../check.h"

thread_local struct { double rate, level; } model;
thread_local std::vector<double> samples;
extern thread_local double offset;

__attribute__((noinline)) double response() {
  double sum = offset;
  for (double t : samples) sum += model.level * exp(-model.rate * t);
  return sum;
}

double fit(const double *x, int n) {
  model = {x[0], x[1] * x[0]};
  offset = sin(x[1]);
  samples.assign(x + 2, x + n);
  return response();
}

int main() { return CHECK(fit, 0.3, 1.8, 1.1, 0.6) | CHECK(fit, 0.5, 0.2, 0.4, 0.9, 1.7, 2.2); }
