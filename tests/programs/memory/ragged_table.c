// Divided differences in an array of separately allocated rows, made and freed by helpers.
#include <stdlib.h>

#include "../check.h"

double **new_triangle(int n) {
  double **row = malloc(n * sizeof *row);
  for (int i = 0; i < n; i++) row[i] = calloc(n - i, sizeof **row);
  return row;
}

void free_triangle(double **row, int n) {
  for (int i = 0; i < n; i++) free(row[i]);
  free(row);
}

double leading_coefficient(const double *x, int n) {
  double **table = new_triangle(n);
  for (int j = 0; j < n; j++) table[0][j] += exp(x[j]);
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - i; j++)
      table[i][j] += (table[i - 1][j + 1] - table[i - 1][j]) / (x[j + i] - x[j]);
  double result = table[n - 1][0];
  free_triangle(table, n);
  return result;
}

int main(void) { return CHECK(leading_coefficient, -0.5, 0.4, 1.3, 2.5); }
