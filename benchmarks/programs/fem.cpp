// Nodal forces as the gradient of the neo-Hookean energy of a mesh of tetrahedra.
#include <array>
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

using Matrix = std::array<std::array<double, 3>, 3>;

struct Element {
  std::array<int, 4> node;
  Matrix shape_gradient;
  double volume;
};

Matrix operator*(const Matrix &a, const Matrix &b) {
  Matrix product{};
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++)
      for (int k = 0; k < 3; k++) product[i][j] += a[i][k] * b[k][j];
  return product;
}

double determinant(const Matrix &m) {
  return m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
         m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
         m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
}

double energy_density(const Matrix &deformation) {
  constexpr double mu = 1, lambda = 4;
  double invariant = 0;
  for (const auto &row : deformation)
    for (double entry : row) invariant += entry * entry;
  double log_volume = std::log(determinant(deformation));
  return mu / 2 * (invariant - 3) - mu * log_volume + lambda / 2 * log_volume * log_volume;
}

double strain_energy(const std::vector<Element> &mesh, const double *displacement) {
  double energy = 0;
  for (const Element &element : mesh) {
    Matrix edges;
    for (int axis = 0; axis < 3; axis++)
      for (int edge = 0; edge < 3; edge++)
        edges[axis][edge] =
            displacement[3 * element.node[edge + 1] + axis] - displacement[3 * element.node[0] + axis];
    Matrix deformation = edges * element.shape_gradient;
    for (int axis = 0; axis < 3; axis++) deformation[axis][axis] += 1;
    energy += element.volume * energy_density(deformation);
  }
  return energy;
}

std::vector<Element> *mesh;
double *displacement, *d_displacement;

}  // namespace

// A cubic lattice, with the two tetrahedra at opposite corners of each cell.
void setup(const int *size) {
  int n = size[0], diagonal = n * n + n + 1;
  mesh = new std::vector<Element>;
  for (int corner = 0; corner + diagonal < n * n * n; corner++)
    for (int sign : {1, -1}) {
      int apex = sign > 0 ? corner : corner + diagonal;
      double s = sign;
      mesh->push_back({{apex, apex + sign, apex + sign * n, apex + sign * n * n},
                       {{{s, 0, 0}, {0, s, 0}, {0, 0, s}}},
                       1.0 / 6});
    }
  displacement = uniform(3 * n * n * n, -0.1, 0.1),
  d_displacement = gradient_for(displacement, 3 * n * n * n);
}

double primal() { return strain_energy(*mesh, displacement); }

void derivative() {
  __enzyme_autodiff((void *)strain_energy, enzyme_const, mesh, enzyme_dup, displacement, d_displacement);
}
