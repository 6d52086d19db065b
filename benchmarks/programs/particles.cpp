// Forces on atoms as the gradient of a Lennard-Jones potential with a cut-off and a Coulomb term.
#include <cmath>

#include "bench.h"

namespace {

struct Vec3 {
  double x, y, z;

  Vec3 operator-(const Vec3 &other) const { return {x - other.x, y - other.y, z - other.z}; }
  double squared_length() const { return x * x + y * y + z * z; }
};

double potential(int n, const Vec3 *position, const double *charge) {
  constexpr double cutoff = 3;
  double energy = 0;
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      double r2 = (position[i] - position[j]).squared_length();
      energy += charge[i] * charge[j] / std::sqrt(r2);
      if (r2 < cutoff * cutoff) {
        double inverse6 = 1 / (r2 * r2 * r2);
        energy += 4 * inverse6 * (inverse6 - 1);
      }
    }
  return energy;
}

int n;
double *position, *d_position, *charge;

}  // namespace

void setup(const int *size) {
  n = size[0];
  position = uniform(3 * n, -0.1, 0.1), d_position = gradient_for(position, 3 * n);
  charge = uniform(n, -1, 1);
  int side = std::ceil(std::cbrt(n));
  for (int i = 0; i < n; i++)
    for (int axis = 0, site = i; axis < 3; axis++, site /= side)
      position[3 * i + axis] += 1.1 * (site % side);
}

double primal() { return potential(n, reinterpret_cast<Vec3 *>(position), charge); }

void derivative() {
  __enzyme_autodiff((void *)potential, n, enzyme_dup, position, d_position, enzyme_const, charge);
}
