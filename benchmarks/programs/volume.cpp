// Volume rendering of a grid of densities and colours, with trilinear samples, against a photograph.
#include <algorithm>
#include <cmath>

#include "bench.h"

namespace {

struct Voxel {
  double density, red, green, blue;
};

Voxel mix(const Voxel &a, const Voxel &b, double t) {
  return {a.density + t * (b.density - a.density), a.red + t * (b.red - a.red),
          a.green + t * (b.green - a.green), a.blue + t * (b.blue - a.blue)};
}

Voxel sample(const Voxel *grid, int side, double x, double y, double z) {
  int i = static_cast<int>(x), j = static_cast<int>(y), k = static_cast<int>(z);
  auto along_z = [&](int a, int b) {
    const Voxel *near = grid + (a * side + b) * side + k;
    return mix(near[0], near[1], z - k);
  };
  return mix(mix(along_z(i, j), along_z(i, j + 1), y - j),
             mix(along_z(i + 1, j), along_z(i + 1, j + 1), y - j), x - i);
}

// A ray is where it enters the front face and where it leaves the back one.
double loss(const Voxel *grid, int side, int rays, const double *ends, const double *photograph) {
  const int samples = 2 * side;
  double total = 0;
  for (int ray = 0; ray < rays; ray++) {
    const double *end = ends + 4 * ray, *pixel = photograph + 3 * ray;
    double light = 1, red = 0, green = 0, blue = 0;
    for (int s = 0; s < samples && light > 1e-3; s++) {
      double t = (s + 0.5) / samples;
      Voxel here = sample(grid, side, end[0] + t * (end[2] - end[0]), end[1] + t * (end[3] - end[1]),
                          t * (side - 1));
      double opacity = 1 - std::exp(-std::max(here.density, 0.0) / samples), weight = light * opacity;
      red += weight * here.red, green += weight * here.green, blue += weight * here.blue;
      light *= 1 - opacity;
    }
    total += std::pow(red - pixel[0], 2) + std::pow(green - pixel[1], 2) + std::pow(blue - pixel[2], 2);
  }
  return total;
}

int side, rays;
double *grid, *d_grid, *ends, *photograph;

}  // namespace

void setup(const int *size) {
  side = size[0], rays = size[1];
  grid = uniform(4 * side * side * side, -0.5, 2), d_grid = gradient_for(grid, 4 * side * side * side);
  ends = uniform(4 * rays, 0, side - 1), photograph = uniform(3 * rays, 0, 1);
}

double primal() { return loss(reinterpret_cast<Voxel *>(grid), side, rays, ends, photograph); }

void derivative() {
  __enzyme_autodiff((void *)loss, enzyme_dup, grid, d_grid, side, rays, enzyme_const, ends, enzyme_const,
                    photograph);
}
