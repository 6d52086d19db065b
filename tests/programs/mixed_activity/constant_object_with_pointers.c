// A constant sparse matrix holds pointers, and one of them shares a table with active memory.
#include "../check.h"

extern int enzyme_runtime_activity;
typedef struct { int count; const int *row, *column; double *entry; } Sparse;

double quadratic_form(const Sparse *a, const double *x) {
  const double *source[2] = {a->entry, x};
  double sum = 0;
  for (int k = 0; k < a->count; k++) sum += a->entry[k] * x[a->row[k]] * x[a->column[k]] + source[k % 2][0];
  return sum;
}

int main(void) {
  int row[3] = {0, 0, 1}, column[3] = {0, 1, 1};
  double entry[3] = {2, 3, 5}, x[2] = {7, 11}, dx[2] = {0}, again[2] = {0}, direction[2] = {1, 2};
  Sparse a = {3, row, column, entry};
  __enzyme_autodiff((void *)quadratic_form, enzyme_const, &a, enzyme_dup, x, dx);
  __enzyme_autodiff((void *)quadratic_form, enzyme_runtime_activity, enzyme_const, &a, enzyme_dup, x, again);
  double slope = __enzyme_fwddiff((void *)quadratic_form, enzyme_const, &a, enzyme_dup, x, direction);
  return EXPECT(dx[0], 4 * 7 + 3 * 11 + 1) | EXPECT(dx[1], 3 * 7 + 10 * 11) | EXPECT(again[0], dx[0]) |
         EXPECT(slope, dx[0] + 2 * dx[1]) | EXPECT(entry[0], 2);
}
