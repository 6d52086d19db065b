// Gaussian elimination overwrites its matrix, and swaps rows that the data chooses.
#include <string.h>

#include "../check.h"

double determinant(const double *x, int n) {
  double a[3][3], spare[3], product = 1;
  memcpy(a, x, sizeof a);
  for (int k = 0; k < 3; k++) {
    int pivot = k;
    for (int i = k + 1; i < 3; i++)
      if (fabs(a[i][k]) > fabs(a[pivot][k])) pivot = i;
    if (pivot != k) {
      memcpy(spare, a[k], sizeof spare), memcpy(a[k], a[pivot], sizeof spare),
          memcpy(a[pivot], spare, sizeof spare);
      product = -product;
    }
    for (int i = k + 1; i < 3; i++)
      for (int j = 2; j >= k; j--) a[i][j] -= a[i][k] / a[k][k] * a[k][j];
    product *= a[k][k];
  }
  return product;
}

int main(void) { return CHECK(determinant, 0.2, 1.1, -0.7, 1.5, 0.3, 0.8, -0.9, 2.0, 0.4); }
