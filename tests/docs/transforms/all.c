#include <assert.h>
#include <enzyme/fprt/mpfr.h>

void __enzyme_autodiff(void *, ...);
void *__enzyme_todense(void *, void *, ...);

double series(double x, int terms) { return terms * x; }

void batch(int terms) {
  @sample __enzyme_batch(series
  assert(y.lane[0] == 0.2 && y.lane[3] == 0.8);
}

double third(double x) { return x / 3; }

void truncation(double x) {
#define f third
  @sample __enzyme_truncate_op_func(f, 64, 32)
#undef f
  assert(in_float == 1.0f / 3 && in_bfloat == 171.0 / 512);
}

double jacobian[2][2];
void add_entry(long row, long column, double value) { jacobian[row][column] += value; }
void f(const double *x, double *y) { y[0] = x[0] * x[1], y[1] = 3 * x[1]; }

#include "callbacks.h"

int main(void) {
  batch(2);
  truncation(1);
  double x[] = {2, 5}, y[2];
  for (long k = 0; k < 2; k++) {
#include "request.h"
  }
  assert(jacobian[0][0] == 5 && jacobian[0][1] == 2 && jacobian[1][0] == 0 && jacobian[1][1] == 3);
}
