// Trajectory cost of a seven-joint arm, by quaternions: tracking, smoothness and an obstacle.
#include <array>
#include <cmath>

#include "bench.h"

namespace {

struct Vector {
  double x, y, z;
};

Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
Vector operator*(double s, Vector a) { return {s * a.x, s * a.y, s * a.z}; }
double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
Vector cross(Vector a, Vector b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }

struct Rotation {
  double w = 1;
  Vector v{};

  static Rotation about(Vector axis, double angle) { return {std::cos(angle / 2), std::sin(angle / 2) * axis}; }
  Rotation operator*(const Rotation &r) const { return {w * r.w - dot(v, r.v), w * r.v + r.w * v + cross(v, r.v)}; }
  Vector operator()(Vector p) const { return p + 2 * cross(v, cross(v, p) + w * p); }
};

struct Link {
  Vector axis, offset;
};

const std::array<Link, 7> ARM = {{{{0, 0, 1}, {0, 0, 0.33}},
                                  {{0, 1, 0}, {0, 0, 0.2}},
                                  {{0, 0, 1}, {0.08, 0, 0.12}},
                                  {{0, -1, 0}, {-0.08, 0, 0.2}},
                                  {{0, 0, 1}, {0, 0, 0.18}},
                                  {{0, -1, 0}, {0.09, 0, 0}},
                                  {{1, 0, 0}, {0, 0, 0.1}}}};

double cost(int poses, const double *angles, const Vector *targets) {
  const Vector obstacle{0.2, 0.1, 0.7};
  double total = 0;
  for (int pose = 0; pose < poses; pose++) {
    const double *angle = angles + pose * ARM.size();
    Rotation frame;
    Vector tip{};
    for (const Link &link : ARM) {
      frame = frame * Rotation::about(link.axis, *angle);
      tip = tip + frame(link.offset);
      double depth = 0.25 - std::sqrt(dot(tip - obstacle, tip - obstacle));
      if (depth > 0) total += 10 * depth * depth;
      if (pose > 0) total += 0.1 * std::pow(*angle - *(angle - ARM.size()), 2);
      angle++;
    }
    total += dot(tip - targets[pose], tip - targets[pose]);
  }
  return total;
}

int poses;
double *angles, *d_angles, *targets;

}  // namespace

void setup(const int *size) {
  poses = size[0];
  angles = uniform(7 * poses, -1.5, 1.5), d_angles = gradient_for(angles, 7 * poses);
  targets = uniform(3 * poses, 0, 0.8);
}

double primal() { return cost(poses, angles, reinterpret_cast<Vector *>(targets)); }

void derivative() { __enzyme_autodiff((void *)cost, poses, enzyme_dup, angles, d_angles, enzyme_const, targets); }
