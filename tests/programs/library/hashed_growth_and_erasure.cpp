// A hash table is rehashed as it grows, then thinned out and copied.
#include <unordered_map>

#include "../check.h"

double sparse_square(const double *x, int n) {
  std::unordered_map<int, double> terms;
  for (int i = 0; i < 8 * n; i++)
    for (int j = 0; j < n; j++) terms[3 * i + j] += x[i % n] * x[j];
  for (auto at = terms.begin(); at != terms.end();) at = at->first % 5 ? std::next(at) : terms.erase(at);
  const auto copy = terms;
  double sum = 0;
  for (auto &[power, coefficient] : copy) sum += coefficient / (1 + power);
  return sum;
}

int main() { return CHECK(sparse_square, 0.3, -0.8, 1.1, 0.6); }
