// Force matching for Lennard-Jones argon in a box, with linked cell lists and a smooth cutoff.
#include <stdlib.h>

#include "bench.h"

#define CUTOFF 2.2

static void forces(int n, int m, const double (*x)[3], double (*f)[3]) {
  int *head = malloc(m * m * m * sizeof(int)), *next = malloc(n * sizeof(int));
  for (int c = 0; c < m * m * m; c++) head[c] = -1;
  for (int i = 0; i < n; i++) {
    int cx = 1 + (int)(x[i][0] / CUTOFF), cy = 1 + (int)(x[i][1] / CUTOFF), cz = 1 + (int)(x[i][2] / CUTOFF);
    int cell = (cx * m + cy) * m + cz;
    for (int near = 0; near < 27; near++) {
      int other = cell + ((near / 9 - 1) * m + near / 3 % 3 - 1) * m + near % 3 - 1;
      for (int j = head[other]; j >= 0; j = next[j]) {
        double d[3], r2 = 0;
        for (int k = 0; k < 3; k++) d[k] = x[i][k] - x[j][k], r2 += d[k] * d[k];
        if (r2 >= CUTOFF * CUTOFF) continue;
        double inv2 = 1 / r2, inv6 = inv2 * inv2 * inv2, taper = 1 - r2 / (CUTOFF * CUTOFF);
        double strength = 24 * inv2 * inv6 * (2 * inv6 - 1) * taper * taper;
        for (int k = 0; k < 3; k++) f[i][k] += strength * d[k], f[j][k] -= strength * d[k];
      }
    }
    next[i] = head[cell], head[cell] = i;
  }
  free(head), free(next);
}

static void mismatch(int n, int m, const double (*x)[3], const double (*reference)[3], double *result) {
  double (*f)[3] = calloc(n, sizeof *f);
  forces(n, m, x, f);
  *result = 0;
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 3; k++) *result += (f[i][k] - reference[i][k]) * (f[i][k] - reference[i][k]);
  free(f);
}

static int n, m;
static double *x, *d_x, *reference;

void setup(const int *size) {
  int side = size[0];
  n = side * side * side, m = (int)(1.15 * side / CUTOFF) + 3;
  x = uniform(3 * n, 0.1, 0.25), d_x = gradient_for(x, 3 * n), reference = uniform(3 * n, -1, 1);
  for (int i = 0; i < n; i++)
    for (int k = 0, rest = i; k < 3; k++, rest /= side) x[3 * i + k] += 1.15 * (rest % side);
}

double primal(void) {
  double result;
  mismatch(n, m, (const double (*)[3])x, (const double (*)[3])reference, &result);
  return result;
}

void derivative(void) {
  double result, seed = 1;
  __enzyme_autodiff((void *)mismatch, n, m, enzyme_dup, x, d_x, enzyme_const, reference,
                    enzyme_dup, &result, &seed);
}
