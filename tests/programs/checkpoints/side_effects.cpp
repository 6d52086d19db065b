// A replay neither prints nor draws again.
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "check.h"

extern int enzyme_checkpoint;

static double walk(const double *x, int steps, FILE *log) {
  double position = x[0];
  for (int step = 0; step < steps; step++) {
    position += 0.01 * x[1] * sin(position) + x[2] * (rand() / (double)RAND_MAX - 0.5) * position;
    if (step % 7 == 0) fprintf(log, "%d\n", step);
    if (step % 9 == 0) std::cout << "step " << step << std::endl;
  }
  return position;
}

int main() {
  double x[] = {0.5, 0.8, 0.1}, gradient[3] = {}, slopes[3];
  std::ostringstream shown[2];
  FILE *logs[] = {tmpfile(), tmpfile()};
  auto *console = std::cout.rdbuf(shown[0].rdbuf());
  srand(1), __enzyme_autodiff((void *)walk, enzyme_checkpoint, 100, x, gradient, 200, enzyme_const, logs[0]);
  int next_draw = rand(), bad = 0;
  std::cout.rdbuf(shown[1].rdbuf());
  srand(1), walk(x, 200, logs[1]);
  bad |= EXPECT(next_draw, rand()) | EXPECT(ftell(logs[0]), ftell(logs[1])) | (shown[0].str() != shown[1].str());
  for (int i = 0; i < 3; i++) {
    x[i] += STEP, srand(1), slopes[i] = walk(x, 200, logs[1]);
    x[i] -= 2 * STEP, srand(1), slopes[i] -= walk(x, 200, logs[1]);
    x[i] += STEP, bad |= EXPECT(gradient[i], slopes[i] / (2 * STEP));
  }
  std::cout.rdbuf(console);
  fclose(logs[0]), fclose(logs[1]);
  return bad;
}
