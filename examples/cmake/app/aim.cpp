// Finds the velocity that takes a body from (1, 0) to (0, 1) in a quarter of the circular orbit's period.
#include <cmath>
#include <cstdio>
#include <enzyme/enzyme>

#include "orbit.h"

double miss(double vx, double vy) {
  Body body{{1, 0}, {vx, vy}};
  advance(&body, M_PI / 2, 200);
  return std::pow(body.position[0], 2) + std::pow(body.position[1] - 1, 2);
}

int main() {
  using namespace enzyme;
  double vx = 0.3, vy = 1.2;
  for (int step = 0; step < 300; step++) {
    auto slopes = get<0>(autodiff<Reverse>(miss, Active{vx}, Active{vy}));
    vx -= 0.05 * get<0>(slopes);
    vy -= 0.05 * get<1>(slopes);
  }
  std::printf("velocity (%.3f, %.3f)\n", std::fabs(vx), vy);
}
