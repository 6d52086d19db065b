// The exception object carries an active value to its handler.
#include "../check.h"

struct Overshoot { int step; double excess; };

__attribute__((noinline)) double advance(double level, double rate, int step) {
  level *= 1 + rate;
  if (level > 2) throw Overshoot{step, level - 2};
  return level;
}

double growth(const double *x, int n) {
  double level = x[0];
  try {
    for (int i = 1; i < n; i++) level = advance(level, x[i], i);
  } catch (const Overshoot &overshoot) {
    return level - overshoot.step * overshoot.excess;
  }
  return level;
}

int main() { return CHECK(growth, 1.1, 0.4, 0.6, 0.2) | CHECK(growth, 0.5, 0.4, 0.6); }
