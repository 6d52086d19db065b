// A replay must not ask again for what may have changed: a counter of the processor, or text in a buffer.
#include <string.h>

#include "check.h"

extern int enzyme_checkpoint, enzyme_primal_return;

// Each is linear in x, so at 1 its slope is its value.
static double by_the_clock(double x, int steps) {
  for (int step = 0; step < steps; step++) x *= 1 + 1e-5 * (__builtin_readcyclecounter() % 97);
  return x;
}

static double by_the_text(double x, int steps) {
  char text[16];
  for (int step = 0; step < steps; step++) {
    snprintf(text, sizeof text, "step %d", step * step);
    x *= 1 + 1e-4 * strlen(text);
  }
  return x;
}

Tangent __enzyme_autodiff_both(void *, ...);

int main(void) {
  volatile int steps = 2000;
  Tangent clock = __enzyme_autodiff_both((void *)by_the_clock, enzyme_primal_return, enzyme_checkpoint, 0, 1.0, steps);
  Tangent text = __enzyme_autodiff_both((void *)by_the_text, enzyme_primal_return, enzyme_checkpoint, 0, 1.0, steps);
  return EXPECT(clock.slope, clock.value) | EXPECT(text.slope, text.value);
}
