// Tangent of the gas in a shock tube: 1D Euler equations with Rusanov fluxes.
#include <math.h>

#include "bench.h"

typedef struct {
  double mass, momentum, energy;
} State;

static const double GAMMA = 1.4;

static State flux(State s, double *speed) {
  double u = s.momentum / s.mass, p = (GAMMA - 1) * (s.energy - 0.5 * s.momentum * u);
  *speed = fabs(u) + sqrt(GAMMA * p / s.mass);
  return (State){s.momentum, s.momentum * u + p, (s.energy + p) * u};
}

static void evolve(int n, int steps, const double *density, State *cell, State *face) {
  const double ratio = 0.2;
  for (int i = 0; i < n; i++)
    cell[i] = (State){density[i], 0.3 * density[i], i < n / 2 ? 2.5 : 0.4};
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < n - 1; i++) {
      double left_speed, right_speed;
      State l = cell[i], r = cell[i + 1], fl = flux(l, &left_speed), fr = flux(r, &right_speed);
      double a = fmax(left_speed, right_speed);
      face[i].mass = 0.5 * (fl.mass + fr.mass - a * (r.mass - l.mass));
      face[i].momentum = 0.5 * (fl.momentum + fr.momentum - a * (r.momentum - l.momentum));
      face[i].energy = 0.5 * (fl.energy + fr.energy - a * (r.energy - l.energy));
    }
    for (int i = 1; i < n - 1; i++) {
      cell[i].mass -= ratio * (face[i].mass - face[i - 1].mass);
      cell[i].momentum -= ratio * (face[i].momentum - face[i - 1].momentum);
      cell[i].energy -= ratio * (face[i].energy - face[i - 1].energy);
    }
    cell[0] = cell[1], cell[n - 1] = cell[n - 2];
  }
}

static int n, steps;
static double *density, *d_density;
static State *cell, *d_cell, *face, *d_face;

void setup(const int *size) {
  n = size[0], steps = size[1];
  density = uniform(n, 0.2, 0.3), d_density = uniform(n, 0, 1);
  for (int i = 0; i < n / 2; i++) density[i] += 0.75;
  cell = (State *)zeros(3 * n), d_cell = (State *)derivatives(3 * n);
  face = (State *)zeros(3 * n), d_face = (State *)zeros(3 * n);
}

double primal(void) { return evolve(n, steps, density, cell, face), cell[n / 2].mass; }

void derivative(void) {
  __enzyme_fwddiff((void *)evolve, n, steps, enzyme_dup, density, d_density, enzyme_dup, cell, d_cell,
                   enzyme_dup, face, d_face);
}
