// Fails on purpose: the steps have no slope, but are too fine for differences to see.
#include "../check.h"

double staircase(const double *x, int n) { return floor(x[0] * 1e12) / 1e12; }

int main(void) { return CHECK(staircase, 0.3); }
