// Draws from distributions with active parameters, under a fixed seed.
#include <random>

#include "../check.h"

double simulate(const double *x, int n) {
  std::mt19937 engine(42);
  std::normal_distribution<double> noise(x[0], x[1]);
  std::uniform_real_distribution<double> share(0, x[2]);
  std::exponential_distribution<double> wait(x[1]);
  std::uniform_int_distribution<int> pick(0, n - 1);
  double sum = 0;
  for (int i = 0; i < 25; i++) {
    sum += sin(noise(engine));
    sum += share(engine) * sum / 25;
    sum += wait(engine);
    sum += x[pick(engine)];
  }
  return sum;
}

int main() { return CHECK(simulate, 0.3, 0.8, 1.1); }
