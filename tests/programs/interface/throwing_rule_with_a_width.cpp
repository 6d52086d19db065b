// A rule that works in place on a container, and may throw, still counts one call under a width.
#include <stdexcept>
#include <vector>

#include "check.h"

struct Two { double a, b; };
extern int enzyme_width;
Two __enzyme_fwddiff_two(void *, ...);

int calls;
__attribute__((noinline)) void mirror(std::vector<double> &v) {
  calls++;
  if (v[0] > 100) throw std::runtime_error("too large");
  std::vector<double> old(v);
  for (size_t i = 0; i < v.size(); i++) v[i] *= old[v.size() - 1 - i];
}

// Ten times the true derivative, which shows that the rule is used.
void mirror_forward(std::vector<double> &v, std::vector<double> &dv) {
  std::vector<double> old(dv);
  for (size_t i = 0, j = v.size() - 1; i < v.size(); i++, j--) dv[i] = 10 * (old[i] * v[j] + v[i] * old[j]);
  mirror(v);
}
void *__enzyme_register_derivative[] = {(void *)mirror, (void *)mirror_forward};

double f(double x) {
  std::vector<double> v{x, 2 * x};
  try {
    mirror(v);
  } catch (const std::runtime_error &) {
    return x;
  }
  return v[0];
}

int main() {
  Two got = __enzyme_fwddiff_two((void *)f, enzyme_width, 2, 3.0, 1.0, 2.0);
  int bad = EXPECT(got.a, 120) | EXPECT(got.b, 240) | EXPECT(calls, 1);
  got = __enzyme_fwddiff_two((void *)f, enzyme_width, 2, 300.0, 1.0, 2.0);
  return bad | EXPECT(got.b, 2) | EXPECT(calls, 2);
}
