// Triangular loops left by continue, break and return, each taken at some point.
#include "../check.h"

double pair_search(const double *x, int n) {
  double score = 1;
  for (int i = 0; i < n; i++) {
    if (x[i] < 0) continue;
    for (int j = n - 1; j > i; j--) {
      score += sin(score) * x[i] * x[j];
      if (x[j] > 2) break;
      if (score > 3) return score * x[j];
    }
    score *= x[i];
  }
  return score;
}

int main(void) {
  return CHECK(pair_search, 0.5, -0.3, 0.8, 0.4) | CHECK(pair_search, 0.5, 0.7, 2.5, 0.4) |
         CHECK(pair_search, 1.9, 1.5, 1.8) | CHECK(pair_search, 0.6);
}
