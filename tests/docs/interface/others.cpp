#include <cassert>
#include <enzyme/enzyme>
#include <vector>

extern "C" void *__enzyme_augmentfwd(void *, ...);
extern "C" void __enzyme_reverse(void *, ...);

namespace split_mode {
double f(const double *x, int n) { return x[0] * x[0] * n; }

void check(double *x, double *dx, int n) {
  @sample __enzyme_augmentfwd((void *)f
  assert(dx[0] == 2 * x[0] * n);
}
}  // namespace split_mode

double f(double a, int n, double *x) { return a * n * *x; }

int main() {
  double value = 5, shadow = 0, *x = &value, *dx = &shadow;
  @sample using namespace enzyme
  assert(by_first == 15 && shadow == 6 && H[0][0] == 0 && H[0][1] == 1);
  split_mode::check(x, &(shadow = 0), 3);
}
