// Destructors do active work while the stack unwinds through a rethrow, and each runs once.
#include "../check.h"

int alive;

struct ScaleOnExit {
  double &target, factor;
  ScaleOnExit(double &target, double factor) : target(target), factor(factor) { alive++; }
  ~ScaleOnExit() { target *= factor, alive--; }
};

void descend(const double *x, int n, double &total) {
  if (n == 0) return;
  ScaleOnExit guard(total, x[0]);
  if (x[0] < 0) throw n;
  try {
    descend(x + 1, n - 1, total);
  } catch (...) {
    total += sin(x[0]);
    throw;
  }
}

double unwind(const double *x, int n) {
  double total = 1;
  try {
    descend(x, n, total);
  } catch (int left) {
    total *= left;
  }
  return total;
}

int main() {
  int bad = CHECK(unwind, 0.3, 1.8, -0.7, 1.2) | CHECK(unwind, 0.3, 1.8);
  return bad | EXPECT(alive, 0);
}
