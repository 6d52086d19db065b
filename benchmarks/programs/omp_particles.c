// Bodies that attract each other, stepped in parallel. How do their final places depend on the first, and on
// the masses? The last sum is serial, because Enzyme cannot differentiate a reduction.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

typedef struct { double x, y, z; } Vec3;

static double spread(int n, int steps, const Vec3 *start, const double *mass) {
  Vec3 *place = malloc(n * sizeof(Vec3)), *velocity = calloc(n, sizeof(Vec3));
  for (int i = 0; i < n; i++) place[i] = start[i];
  for (int step = 0; step < steps; step++) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
      Vec3 pull = {0, 0, 0};
      for (int j = 0; j < n; j++) {
        double x = place[j].x - place[i].x, y = place[j].y - place[i].y, z = place[j].z - place[i].z;
        double squared = x * x + y * y + z * z + 0.01, strength = mass[j] / (squared * sqrt(squared));
        pull.x += strength * x, pull.y += strength * y, pull.z += strength * z;
      }
      velocity[i].x += 0.01 * pull.x, velocity[i].y += 0.01 * pull.y, velocity[i].z += 0.01 * pull.z;
    }
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
      place[i].x += 0.01 * velocity[i].x;
      place[i].y += 0.01 * velocity[i].y;
      place[i].z += 0.01 * velocity[i].z;
    }
  }
  double total = 0;
  for (int i = 0; i < n; i++)
    total += place[i].x * place[i].x + place[i].y * place[i].y + place[i].z * place[i].z;
  free(place), free(velocity);
  return total;
}

static int n, steps;
static double *start, *d_start, *mass, *d_mass;

void setup(const int *size) {
  n = size[0], steps = size[1];
  start = uniform(3 * n, -1, 1), d_start = gradient_for(start, 3 * n);
  mass = uniform(n, 0.5 / n, 1.5 / n), d_mass = gradient_for(mass, n);
}

double primal(void) { return spread(n, steps, (Vec3 *)start, mass); }

void derivative(void) {
  __enzyme_autodiff((void *)spread, n, steps, enzyme_dup, start, d_start, enzyme_dup, mass, d_mass);
}
