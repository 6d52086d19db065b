/* Each derivative needs something from another file. Prints those that are wrong. */
#include <enzyme/enzyme.h>
#include <stdio.h>

#include "library.h"

static int wrong;
#define EXPECT(got, expected) \
  if ((got) != (expected)) wrong++, printf("line %d: %g\n", __LINE__, (double)(got))

static double helper(double x) { return 10 * x; }
static double both(double x) { return helper(x) + amplified(x); }
static double with_rule(double x) { return x * ruled(x); }
static double with_frozen(double x) { return x * frozen(x); }
static double with_like(double x) { return rough_exp(x); }
static double indirect(double x, Function *f) { return f(x); }
static double passed(double x) { return x * x * x * x; }
__attribute__((weak)) double replaceable(double x) { return x; }

int main(int argc, char **argv) {
  set_gain(4);
  EXPECT(__enzyme_autodiff((void *)both, 3.0), 34);
  EXPECT(calls(), 1);
  EXPECT(__enzyme_autodiff((void *)through_scratch, 2.0), 24);
  EXPECT(__enzyme_fwddiff((void *)with_rule, 2.0, 1.0), 16);
  EXPECT(__enzyme_autodiff((void *)with_frozen, 2.0), 4);
  EXPECT(__enzyme_autodiff((void *)with_like, 0.0), 1);
  EXPECT(__enzyme_autodiff((void *)indirect, 2.0, enzyme_const, chosen(argc)), 12);
  EXPECT(__enzyme_autodiff((void *)replaceable, 2.0), 5);
  EXPECT(__enzyme_autodiff((void *)slope_of_cube, 2.0), 12);
  EXPECT(slope_of(passed, 2), 32);
  printf("%d wrong\n", wrong);
}
