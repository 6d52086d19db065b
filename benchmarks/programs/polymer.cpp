// Force-field energy of a chain molecule: bonds, bends, torsions and screened charges along the chain.
#include <algorithm>
#include <array>
#include <cmath>

#include "bench.h"

namespace {

using Vec = std::array<double, 3>;

Vec operator-(const Vec &a, const Vec &b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }
double dot(const Vec &a, const Vec &b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
double norm(const Vec &a) { return std::sqrt(dot(a, a)); }
Vec cross(const Vec &a, const Vec &b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

double torsion(const Vec &a, const Vec &b, const Vec &c) {
  Vec first = cross(a, b), second = cross(b, c);
  return std::atan2(norm(b) * dot(a, second), dot(first, second));
}

double energy(int n, const Vec *atom, const double *charge) {
  constexpr std::array<double, 3> barrier{0.7, -0.15, 0.3};
  auto bond = [atom](int i) { return atom[i + 1] - atom[i]; };
  auto spring = [](double k, double excess) { return k * excess * excess / 2; };
  double total = 0;
  for (int i = 0; i + 1 < n; i++) total += spring(30, norm(bond(i)) - 1.2);
  for (int i = 0; i + 2 < n; i++) {
    double cosine = -dot(bond(i), bond(i + 1)) / (norm(bond(i)) * norm(bond(i + 1)));
    total += spring(6, std::acos(cosine) - 1.9);
  }
  for (int i = 0; i + 3 < n; i++) {
    double angle = torsion(bond(i), bond(i + 1), bond(i + 2));
    for (size_t k = 0; k < barrier.size(); k++) total += barrier[k] * (1 + std::cos((k + 1) * angle));
  }
  for (int i = 0; i < n; i++)
    for (int j = i + 4; j < std::min(n, i + 12); j++) {
      double r = norm(atom[j] - atom[i]);
      total += charge[i] * charge[j] * std::exp(-r / 3) / r;
    }
  return total;
}

int n;
double *places, *d_places, *charge, *d_charge;

}  // namespace

void setup(const int *size) {
  n = size[0];
  places = uniform(3 * n, -0.1, 0.1), d_places = gradient_for(places, 3 * n);
  charge = uniform(n, -0.5, 1), d_charge = gradient_for(charge, n);
  for (int i = 0; i < n; i++) {  // a helix, itself wound on a ring
    double radius = 10 + 0.7 * std::cos(1.7 * i), *p = places + 3 * i;
    p[0] += radius * std::cos(0.05 * i), p[1] += radius * std::sin(0.05 * i), p[2] += 0.7 * std::sin(1.7 * i);
  }
}

double primal() { return energy(n, reinterpret_cast<Vec *>(places), charge); }

void derivative() {
  __enzyme_autodiff((void *)energy, n, enzyme_dup, places, d_places, enzyme_dup, charge, d_charge);
}
