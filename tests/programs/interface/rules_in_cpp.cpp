// flags: -g
// Registrations under mangled names, rules that throw or differentiate, and structs as tapes.
#include "check.h"
#include <stdexcept>
#include <string>
#include <vector>
#define OPAQUE __attribute__((noinline))
template <class R, class... T> R __enzyme_autodiff_as(T...);
template <class R, class... T> R __enzyme_call_inactive(T...);
template <class T> T __enzyme_ignore_derivatives(T);
struct Two { double a, b; };
struct Three { double a, b, c; };

namespace model {
OPAQUE double root(double x) {
  if (x < 0) throw std::domain_error("negative");
  return sqrt(x);
}
struct Saved { Three tape; double primal; };
Saved root_augmented(double x) { return {{1, 5, sqrt(x)}, root(x)}; }
int reversals;
double root_reverse(double, double seed, Three tape) { return reversals++, seed * tape.b / tape.c; }
double plain_root(double x) { return sqrt(x); }
Two root_forward(double x, double dx) { return {root(x), 10 * dx * __enzyme_autodiff_as<double>(plain_root, x)}; }
void *__enzyme_register_gradient[] = {(void *)root, (void *)root_augmented, (void *)root_reverse};
void *__enzyme_register_derivative[] = {(void *)root, (void *)root_forward};

struct Log {
  std::string text;
  OPAQUE __attribute__((annotate("enzyme_inactive"))) void add(const double &x) { text += std::to_string(x); }
};
}  // namespace model

double roots(double x) {
  std::vector<double> all;
  model::Log log;
  for (int i = 1; i <= 3; i++) all.push_back(model::root(i * i * x)), log.add(all.back());
  return all[0] + all[1] + all[2];
}
double slope(double x) { return __enzyme_fwddiff((void *)roots, x, 1.0); }

double recovers(double x) {
  double sum = model::root(x);
  try {
    sum += model::root(-x);
  } catch (const std::domain_error &) {
    sum *= 2;
  }
  return sum;
}

Three spread(double x) { return {x, 2 * x, 3 * x}; }
double stopped(double x) {
  std::vector<double> keeps_a_cleanup(2, x);
  Three big = __enzyme_ignore_derivatives(spread(x));
  Two small = __enzyme_ignore_derivatives(Two{x, 5 * x});
  return keeps_a_cleanup[1] * (big.c + small.b + __enzyme_call_inactive<Three>(spread, x).b);
}

int main() {
  int bad = EXPECT(__enzyme_autodiff_as<double>(roots, 4.0), 15) | EXPECT(slope(4), 15);
  bad |= EXPECT(__enzyme_fwddiff((void *)slope, 4.0, 1.0), -15.0 / 8);
  bad |= EXPECT(__enzyme_autodiff_as<double>(recovers, 4.0), 5) | EXPECT(__enzyme_fwddiff((void *)recovers, 4.0, 1.0), 5);
  bad |= EXPECT(model::reversals, 4);  // Not for the call that threw.
  bad |= EXPECT(__enzyme_autodiff_as<double>(stopped, 2.0), 20) | EXPECT(stopped(2), 40);
  try {
    __enzyme_autodiff_as<double>(roots, -1.0);
  } catch (const std::domain_error &) {
    return bad;
  }
  return 1;
}
