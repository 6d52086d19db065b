// A static table is filled on first use, and a static buffer is allocated once and then reused.
#include <stdlib.h>

#include "../check.h"

double cosine_transform(const double *x, int n) {
  static double table[16], *workspace;
  if (!workspace) {
    workspace = malloc(16 * sizeof(double));
    for (int i = 0; i < 16; i++) table[i] = cos(0.4 * i);
  }
  for (int i = 0; i < n; i++) workspace[i] = exp(x[i]);
  double power = 0;
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++) power += table[i * k % 16] * workspace[i] * workspace[k];
  return power;
}

int main(void) {
  return CHECK(cosine_transform, 0.3, -0.8, 1.1) | CHECK(cosine_transform, 0.5, 0.2, -0.4, 0.9);
}
