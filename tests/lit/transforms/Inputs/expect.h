#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void expect_within(int line, double found, double wanted, double tolerance) {
  if (found != wanted && !(fabs(found - wanted) <= tolerance * (1 + fabs(wanted)))) {
    printf("line %d: found %.17g, wanted %.17g\n", line, found, wanted);
    exit(1);
  }
}

#define CLOSE(found, wanted) expect_within(__LINE__, found, wanted, 1e-12)
#define SAME(found, wanted) expect_within(__LINE__, found, wanted, 0)
