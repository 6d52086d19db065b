// Wrong on purpose: only the generated gradient touches the shadow, which is too short.
#include <stdlib.h>

#include "../check.h"

double last_squared(const double *x, int n) { return x[n - 1] * x[n - 1]; }

int main(void) {
  volatile int n = 4;
  double x[4] = {1, 2, 3, 4}, *volatile shadow = calloc(n - 1, sizeof(double));
  __enzyme_autodiff((void *)last_squared, enzyme_dup, x, shadow, enzyme_const, n);
  free(shadow);
}
