// Words that may be pointers or floats are copied again and again from a struct that stays as it is.
#include "../check.h"

typedef struct { double mass, state[4]; const double *link; } Body;

double repeated(const double *x, int n) {
  Body source = {x[0], {0}, x}, copy;
  for (int i = 0; i < n; i++) source.state[i] = x[i] * x[i];
  double sum = 0;
  for (int i = 0; i < n; i++) {
    Body *volatile hidden = &copy;
    *hidden = source;
    sum += hidden->mass * hidden->state[i] * hidden->link[i];
  }
  return sum;
}

int main(void) { return CHECK(repeated, 0.3, 1.2, -0.7); }
