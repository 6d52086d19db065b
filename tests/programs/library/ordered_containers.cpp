// A map with active values and a set with active keys are rebalanced by insertion and erasure.
#include <map>
#include <set>

#include "../check.h"

double buckets(const double *x, int n) {
  std::map<int, double> totals;
  std::set<double> seen;
  for (int i = 0; i < 3 * n; i++) {
    totals[i * 5 % 7] += x[i % n] * i;
    seen.insert(x[i % n] + 0.013 * i);
  }
  totals.erase(3);
  seen.erase(seen.begin());
  double sum = *seen.begin() * *seen.rbegin();
  for (auto [key, total] : totals) sum += key * sin(total) * *seen.lower_bound(0.1 * key);
  return sum;
}

int main() { return CHECK(buckets, 0.32, -0.81, 1.13, 0.64); }
