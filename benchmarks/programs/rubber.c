// Jacobian-vector product of the residual of a neo-Hookean sheet, on quadrilaterals with 2x2 Gauss points.
#include <math.h>

#include "bench.h"

static const double XI[4] = {-1, 1, 1, -1}, ETA[4] = {-1, -1, 1, 1}, MU = 1, LAMBDA = 4;

static void element(double X[4][2], double u[4][2], double r[4][2]) {
  for (int q = 0; q < 4; q++) {
    double dN[4][2], G[4][2], J[2][2] = {{0}}, F[2][2] = {{1, 0}, {0, 1}};
    for (int a = 0; a < 4; a++) {
      dN[a][0] = XI[a] * (1 + ETA[a] * ETA[q] / sqrt(3)) / 4;
      dN[a][1] = ETA[a] * (1 + XI[a] * XI[q] / sqrt(3)) / 4;
      for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++) J[i][j] += X[a][i] * dN[a][j];
    }
    double area = J[0][0] * J[1][1] - J[0][1] * J[1][0];
    for (int a = 0; a < 4; a++) {
      G[a][0] = (dN[a][0] * J[1][1] - dN[a][1] * J[1][0]) / area;
      G[a][1] = (dN[a][1] * J[0][0] - dN[a][0] * J[0][1]) / area;
      for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++) F[i][j] += u[a][i] * G[a][j];
    }
    double det = F[0][0] * F[1][1] - F[0][1] * F[1][0], pressure = (LAMBDA * log(det) - MU) / det;
    double cofactor[2][2] = {{F[1][1], -F[1][0]}, {-F[0][1], F[0][0]}};
    for (int a = 0; a < 4; a++)
      for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++) r[a][i] += area * (MU * F[i][j] + pressure * cofactor[i][j]) * G[a][j];
  }
}

static void assemble(int n, const double *coordinates, const double *displacement, double *residual) {
  for (int i = 0; i < 2 * n * n; i++) residual[i] = 0;
  for (int row = 0; row < n - 1; row++)
    for (int column = 0; column < n - 1; column++) {
      int first = row * n + column, node[4] = {first, first + 1, first + n + 1, first + n};
      double X[4][2], u[4][2], r[4][2] = {{0}};
      for (int a = 0; a < 4; a++)
        for (int i = 0; i < 2; i++) {
          X[a][i] = coordinates[2 * node[a] + i];
          u[a][i] = displacement[2 * node[a] + i];
        }
      element(X, u, r);
      for (int a = 0; a < 4; a++)
        for (int i = 0; i < 2; i++) residual[2 * node[a] + i] += r[a][i];
    }
}

static int n;
static double *coordinates, *u, *du, *residual, *product;

void setup(const int *size) {
  n = size[0];
  coordinates = uniform(2 * n * n, -0.1, 0.1);
  for (int i = 0; i < n * n; i++) coordinates[2 * i] += i % n, coordinates[2 * i + 1] += i / n;
  u = uniform(2 * n * n, -0.08, 0.08), du = uniform(2 * n * n, -1, 1);
  residual = zeros(2 * n * n), product = derivatives(2 * n * n);
}

double primal(void) { return assemble(n, coordinates, u, residual), residual[0]; }

void derivative(void) {
  __enzyme_fwddiff((void *)assemble, n, enzyme_const, coordinates, enzyme_dup, u, du,
                   enzyme_dup, residual, product);
}
