// The function calls into a second file, which has a static function of the same name as one here.
// with: parts/easing.c
#include "../check.h"

double ease(double t);
extern double overshoot;

__attribute__((noinline)) static double shape(double t) { return sin(t); }

double animate(const double *x, int n) {
  overshoot = x[1];
  return ease(shape(x[0]));
}

int main(void) { return CHECK(animate, 0.3, 1.7); }
