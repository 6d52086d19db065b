// Loops that allocate: blocks that die within a step, blocks that are handed on, and a growing history.
#include <utility>
#include <vector>

#include "check.h"

extern "C" void __enzyme_checkpoint(long bytes);
using State = std::vector<double>;

static State slope(const State &u, double rate) {
  State result(u.size());
  for (size_t i = 0; i < u.size(); i++) result[i] = rate * u.at((i + 1) % u.size()) - u[i] * u[i] * u[i];
  return result;
}

static State moved(State u, double by, const State &direction) {
  for (size_t i = 0; i < u.size(); i++) u[i] += by * direction[i];
  return u;
}

double handed_on(const double *x, int n) {
  State u(x, x + n), history;
  for (int step = 0; step < 70; step++) {
    __enzyme_checkpoint(1000);
    u = moved(u, 0.05, slope(moved(u, 0.025, slope(u, x[0])), x[0]));
    if (step % 3 == 0) history.push_back(u[1]);
  }
  double sum = u[0];
  for (double each : history) sum = 0.9 * sum + each * each;
  return sum;
}

double pointers_in_memory(const double *x, int n) {
  std::vector<State> levels(n, State(x, x + n));
  for (int step = 0; step < 50; step++) {
    __enzyme_checkpoint(0);
    for (int i = 0; i < n; i++) levels[2][i] = 0.5 * levels[1][i] + 0.4 * sin(levels[0][i] * levels[1][n - 1 - i]) + 0.1 * x[i];
    for (int i = 1; i < n; i++) std::swap(levels[i - 1], levels[i]);
  }
  return levels[0][0] * levels[1][2];
}

int main() { return CHECK(handed_on, 0.7, 0.4, -0.9) | CHECK(pointers_in_memory, 0.5, 0.8, 0.3); }
