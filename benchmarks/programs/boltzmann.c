// Lattice Boltzmann flow through a porous, periodic square; the gradient of its flux for the drag.
#include <stdlib.h>

#include "bench.h"

static const int EAST[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, NORTH[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const double WEIGHT[9] = {4. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 36, 1. / 36, 1. / 36, 1. / 36};

static void collide_and_stream(int side, const double *drag, const double *from, double *to) {
  for (int y = 0; y < side; y++)
    for (int x = 0; x < side; x++) {
      const double *f = from + 9 * (y * side + x);
      double density = 0, u = 0, v = 0, open = 1 - drag[y * side + x];
      for (int q = 0; q < 9; q++) density += f[q], u += EAST[q] * f[q], v += NORTH[q] * f[q];
      u = open * u / density + 1e-3, v = open * v / density;
      for (int q = 0; q < 9; q++) {
        double along = 3 * (EAST[q] * u + NORTH[q] * v);
        double balance = WEIGHT[q] * density * (1 + along + 0.5 * along * along - 1.5 * (u * u + v * v));
        int target = (y + NORTH[q] + side) % side * side + (x + EAST[q] + side) % side;
        to[9 * target + q] = f[q] + 1.2 * (balance - f[q]);
      }
    }
}

static double flux(int side, int steps, const double *drag) {
  int count = 9 * side * side;
  double *even = malloc(count * sizeof *even), *odd = malloc(count * sizeof *odd), total = 0;
  for (int i = 0; i < count; i++) even[i] = WEIGHT[i % 9];
  for (int step = 0; step < steps; step += 2) {
    collide_and_stream(side, drag, even, odd);
    collide_and_stream(side, drag, odd, even);
  }
  for (int i = 0; i < count; i++) total += EAST[i % 9] * even[i];
  free(even), free(odd);
  return total;
}

static int side, steps;
static double *drag, *d_drag;

void setup(const int *size) {
  side = size[0], steps = size[1];
  drag = uniform(side * side, 0, 0.2), d_drag = gradient_for(drag, side * side);
}

double primal(void) { return flux(side, steps, drag); }

void derivative(void) { __enzyme_autodiff((void *)flux, side, steps, enzyme_dup, drag, d_drag); }
