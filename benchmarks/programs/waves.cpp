// Shallow-water waves by finite volumes with Rusanov's flux, and their tangent for a change of depth.
#include <algorithm>
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

constexpr double gravity = 9.81;

struct Cell {
  double depth, discharge;

  Cell flux() const { return {discharge, discharge * discharge / depth + gravity * depth * depth / 2}; }
  double wave_speed() const { return std::abs(discharge / depth) + std::sqrt(gravity * depth); }
};

Cell operator+(Cell a, Cell b) { return {a.depth + b.depth, a.discharge + b.discharge}; }
Cell operator-(Cell a, Cell b) { return {a.depth - b.depth, a.discharge - b.discharge}; }
Cell operator*(double s, Cell a) { return {s * a.depth, s * a.discharge}; }

Cell rusanov(Cell left, Cell right) {
  double speed = std::max(left.wave_speed(), right.wave_speed());
  return 0.5 * (left.flux() + right.flux() - speed * (right - left));
}

void evolve(int n, int steps, const double *initial_depth, double *final_depth) {
  std::vector<Cell> cells(n), fluxes(n);
  for (int i = 0; i < n; i++) cells[i] = {initial_depth[i], 0.3};
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < n; i++) fluxes[i] = rusanov(cells[i], cells[i + 1 == n ? 0 : i + 1]);
    for (int i = 0; i < n; i++) cells[i] = cells[i] - 0.1 * (fluxes[i] - fluxes[i == 0 ? n - 1 : i - 1]);
  }
  for (int i = 0; i < n; i++) final_depth[i] = cells[i].depth;
}

int n, steps;
double *initial_depth, *change, *final_depth, *response;

}  // namespace

void setup(const int *size) {
  n = size[0], steps = size[1];
  initial_depth = uniform(n, 1, 2), change = uniform(n, 0, 1);
  final_depth = zeros(n), response = derivatives(n);
}

double primal() {
  evolve(n, steps, initial_depth, final_depth);
  return final_depth[0];
}

void derivative() {
  __enzyme_fwddiff((void *)evolve, n, steps, enzyme_dup, initial_depth, change, enzyme_dup, final_depth,
                   response);
}
