// Bending energy of a triangulated torus, from the cotangent formula for its mean curvature.
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

struct Vec {
  double x, y, z;

  Vec operator-(const Vec &v) const { return {x - v.x, y - v.y, z - v.z}; }
  Vec operator*(double s) const { return {x * s, y * s, z * s}; }
  void operator+=(const Vec &v) { x += v.x, y += v.y, z += v.z; }
};

double dot(const Vec &a, const Vec &b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

double bending(int vertices, const Vec *at, int faces, const int *corners) {
  std::vector<Vec> curvature(vertices);
  std::vector<double> area(vertices);
  for (int f = 0; f < faces; f++) {
    const int *face = corners + 3 * f;
    Vec u = at[face[1]] - at[face[0]], v = at[face[2]] - at[face[0]];
    double twice_area = std::sqrt(dot(u, u) * dot(v, v) - dot(u, v) * dot(u, v));
    for (int c = 0; c < 3; c++) {
      int i = face[c], j = face[(c + 1) % 3], k = face[(c + 2) % 3];
      double cotangent = dot(at[j] - at[i], at[k] - at[i]) / twice_area;
      curvature[j] += (at[j] - at[k]) * (cotangent / 4);
      curvature[k] += (at[k] - at[j]) * (cotangent / 4);
      area[i] += twice_area / 6;
    }
  }
  double total = 0;
  for (int i = 0; i < vertices; i++) total += dot(curvature[i], curvature[i]) / area[i];
  return total;
}

int vertices, faces;
double *points, *d_points;
std::vector<int> corners;

}  // namespace

void setup(const int *size) {
  const int n = size[0];
  vertices = n * n, faces = 2 * vertices, corners.resize(3 * faces);
  points = uniform(3 * vertices, -0.3 / n, 0.3 / n), d_points = gradient_for(points, 3 * vertices);
  auto index = [n](int i, int j) { return i % n * n + j % n; };
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double around = 2 * M_PI * i / n, tube = 2 * M_PI * j / n, radius = 2 + std::cos(tube);
      double *p = points + 3 * index(i, j);
      p[0] += radius * std::cos(around), p[1] += radius * std::sin(around), p[2] += std::sin(tube);
      int *quad = &corners[6 * index(i, j)];
      quad[0] = quad[3] = index(i, j), quad[2] = quad[4] = index(i + 1, j + 1);
      quad[1] = index(i + 1, j), quad[5] = index(i, j + 1);
    }
}

double primal() { return bending(vertices, reinterpret_cast<Vec *>(points), faces, corners.data()); }

void derivative() {
  __enzyme_autodiff((void *)bending, vertices, enzyme_dup, points, d_points, faces,
                    enzyme_const, corners.data());
}
