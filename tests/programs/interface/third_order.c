// Third derivatives in mixed modes, through a loop, the heap and a call; and second ones of split mode.
#include <stdlib.h>

#include "check.h"

typedef struct { void *tape; double value; } FirstHalf;
FirstHalf __enzyme_augmentfwd(void *, ...);
double __enzyme_reverse(void *, ...);

#define FORWARD(f, x) __enzyme_fwddiff(f, x, 1.0)
#define REVERSE(f, x) __enzyme_autodiff_value(f, x)

int terms = 4;
__attribute__((noinline)) double sum(const double *v, int n) { return n ? *v + sum(v + 1, n - 1) : 0; }

double series(double x) {
  double *powers = malloc(terms * sizeof x);
  for (int i = 0; i < terms; i++) powers[i] = i ? powers[i - 1] * x : x;
  double total = sum(powers, terms);
  free(powers);
  return total;
}

double r(double x) { return REVERSE(series, x); }
double f(double x) { return FORWARD(series, x); }
double rr(double x) { return REVERSE(r, x); }
double rf(double x) { return REVERSE(f, x); }
double fr(double x) { return FORWARD(r, x); }
double split(double x) { return __enzyme_reverse(series, x, 1.0, __enzyme_augmentfwd(series, x).tape); }

int main(void) {
  int bad = EXPECT(REVERSE(rr, 2.0), 54) | EXPECT(FORWARD(rf, 2.0), 54) | EXPECT(REVERSE(fr, 2.0), 54);
  return bad | EXPECT(FORWARD(split, 2.0), 62) | EXPECT(REVERSE(split, 2.0), 62);
}
