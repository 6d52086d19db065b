#include "orbit.h"

static void drift(Body *body, double time) {
  for (int i = 0; i < 2; i++) body->position[i] += time * body->velocity[i];
}

void advance(Body *body, double duration, int steps) {
  double step = duration / steps, acceleration[2];
  while (steps--) {
    drift(body, step / 2);
    gravity(body->position, acceleration);
    for (int i = 0; i < 2; i++) body->velocity[i] += step * acceleration[i];
    drift(body, step / 2);
  }
}
