// Distance from scanned points to a rational bicubic spline surface, evaluated by de Boor's algorithm.
#include <array>
#include <cmath>

#include "bench.h"

namespace {

struct Control {
  double x, y, z, weight;
};

Control mix(const Control &a, const Control &b, double t) {
  auto blend = [t](double p, double q) { return p + t * (q - p); };
  return {blend(a.x, b.x), blend(a.y, b.y), blend(a.z, b.z), blend(a.weight, b.weight)};
}

// The knots are the integers, and control(k) gives the k-th homogeneous control point.
template <int Degree, class Source> Control de_boor(double u, Source control) {
  const int span = static_cast<int>(u);
  std::array<Control, Degree + 1> d;
  for (int k = 0; k <= Degree; k++) d[k] = control(span + k);
  for (int round = 1; round <= Degree; round++)
    for (int k = Degree; k >= round; k--)
      d[k] = mix(d[k - 1], d[k], (u - span + Degree - k) / (Degree + 1 - round));
  return d[Degree];
}

double distance(int side, const Control *net, int points, const double *where, const double *scan) {
  double total = 0;
  for (int p = 0; p < points; p++) {
    Control s = de_boor<3>(where[2 * p], [&](int i) {
      return de_boor<3>(where[2 * p + 1], [&](int j) {
        const Control &c = net[i * side + j];
        return Control{c.weight * c.x, c.weight * c.y, c.weight * c.z, c.weight};
      });
    });
    const double *target = scan + 3 * p;
    double dx = s.x / s.weight - target[0], dy = s.y / s.weight - target[1], dz = s.z / s.weight - target[2];
    total += std::sqrt(0.01 + dx * dx + dy * dy + dz * dz);
  }
  return total;
}

int side, points;
double *net, *d_net, *where, *scan;

}  // namespace

void setup(const int *size) {
  side = size[0], points = size[1];
  net = uniform(4 * side * side, 0.5, 1.5), d_net = gradient_for(net, 4 * side * side);
  where = uniform(2 * points, 0, side - 3), scan = uniform(3 * points, 0, 1);
}

double primal() { return distance(side, reinterpret_cast<Control *>(net), points, where, scan); }

void derivative() {
  __enzyme_autodiff((void *)distance, side, enzyme_dup, net, d_net, points, enzyme_const, where,
                    enzyme_const, scan);
}
