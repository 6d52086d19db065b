// Loads and stores through a virtual pointer call the user's functions, wherever the pointer goes.
// RUN: %clang -O0 -g -S -emit-llvm %s -o - | enzympy -enzyme -run
// RUN: %clang -O2 -S -emit-llvm %s -o - | enzympy -enzyme -o %t.ll && %clang -O2 %t.ll -lm -o %t && %t
// RUN: not %t fwrite 2>&1 | FileCheck %s --check-prefix=OUTSIDE
// RUN: not %t read bytes 2>&1 | FileCheck %s --check-prefix=PART
// RUN: not %t use an old 2>&1 | FileCheck %s --check-prefix=OLD
// OUTSIDE: in main: @fwrite cannot use a pointer from __enzyme_todense
// PART: for unit_load: an access is not a whole number of doubles
// OLD: after 1024 newer ones were made
#include "Inputs/expect.h"
#include <string.h>

#define N 6
extern int enzyme_const, enzyme_dup;
double *__enzyme_todense(void *, void *, ...);
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

double unit_load(long offset, long k) { return offset / 8 == k; }
void unit_store(double value, long offset, long k) {}
double *unit(long k) { return __enzyme_todense(unit_load, unit_store, k); }
double sum_load(long offset, double *sums, long step) { return 0; }
void sum_store(double value, long offset, double *sums, long step) { sums[offset / 8 * step] += value; }

void ring(const double *x, double *y, int n) {
  for (int i = 0; i < n; i++)
    y[i] = x[i] * x[i] * sin(x[(i + 1) % n]) + x[0];
}

__attribute__((noinline)) double dot(const double *x, const double *y, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    sum += x[i] * y[i];
  return sum;
}

void scaled(const double *weights, const double *x, double *y) { *y = dot(weights, x, N) * x[0]; }

int main(int argc, char **argv) {
  double x[N] = {1, 2, 3, 4, 5, 6}, y[N], by_rows[N][N] = {0}, by_columns[N][N] = {0};
  for (long k = 0; k < N; k++) {
    __enzyme_autodiff(ring, x, __enzyme_todense(sum_load, sum_store, by_rows[k], 1L), y, unit(k), N);
    __enzyme_fwddiff(ring, x, unit(k), y, __enzyme_todense(sum_load, sum_store, &by_columns[0][k], (long)N), N);
  }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      int next = (i + 1) % N;
      double wanted = (j == i) * 2 * x[i] * sin(x[next]) + (j == next) * x[i] * x[i] * cos(x[next]) + !j;
      CLOSE(by_rows[i][j], wanted);
      CLOSE(by_columns[i][j], wanted);
    }

  double dx[N] = {0}, seed = 1;
  __enzyme_autodiff(scaled, enzyme_const, unit(2), x, dx, y, &seed);
  SAME(dx[0], 3);
  SAME(dx[2], 1);

  double *volatile pointers[] = {unit(1), x, unit(4)};
  SAME(dot(pointers[0], pointers[1], N) + dot(pointers[2], pointers[1], N), 2 + 5);
  SAME(pointers[2][-1] + (pointers[2] + 7)[-3], 1);
  memcpy(y, pointers[2], sizeof y);
  SAME(y[3] + 2 * y[4], 2);
  memcpy(__enzyme_todense(sum_load, sum_store, dx, 1L), pointers[0], sizeof dx);
  SAME(dx[1], 1);

  if (argc == 2)
    fwrite(pointers[0], 8, 2, stdout);
  if (argc == 3)
    printf("%d\n", *(char *)pointers[0]);
  for (int i = 0; argc == 4 && i < 2000; i++)
    SAME(unit(i)[i] + *pointers[0], 1);
}
