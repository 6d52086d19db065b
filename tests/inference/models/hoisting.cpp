// Fixed work of every kind, mixed with work that only looks fixed.
#include <enzyme/distributions.h>

#include <cstdio>
#include <vector>

namespace data {
extern const double x[6];
}
double scratch[2];

__attribute__((noinline)) static double slow(double v, int depth) { return depth ? slow(sin(v) + 1, depth - 1) * 0.9 : v; }

void mixed(int n, const int *counts) {
  SHAPE(counts, n);
  using data::x;
  std::vector<double> centred(n), late(n);
  double mean = 0, a = sample_normal("a", 0, 1);
  for (int i = 0; i < n; i++) mean += x[i % 6] / n;
  for (int i = 0; i < n; i++) centred[i] = log(x[i % 6] / mean), late[i] = sqrt(i + 1.0);
  if (a > 0) late[1] = 3;
  for (int i = 0; i < n; i++) {
    char address[16];
    snprintf(address, sizeof address, "b%d", i);
    double b = sample_normal(address, slow(centred[i], i % 3), late[i]);
    scratch[0] = log(x[i % 6]);
    if (b > a) scratch[0] += lgamma(counts[i] + 2.0);
    for (int k = 0; k < counts[i] && k < 3 * b; k++) scratch[0] += exp(-x[k % 6]);
    observe_poisson("counts", counts[i], exp(a * centred[i] + 0.1 * scratch[0]));
  }
}
