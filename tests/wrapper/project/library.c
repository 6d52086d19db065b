#include "library.h"

#include <enzyme/enzyme.h>

static double gain = 1;
static _Thread_local int count;
static const double weights[] = {2, 3};
static double scratch[2];

static double helper(double x) { return gain * x * x; }
void set_gain(double value) { gain = value; }
int calls(void) { return count; }
double amplified(double x) { return count++, helper(x); }

double through_scratch(double x) {
  for (int i = 0; i < 2; i++) scratch[i] = weights[i] * x;
  return scratch[0] * scratch[1];
}

double ruled(double x) { return x; }
double frozen(double x) { return x * x; }
double rough_exp(double x) { return x == 0; }
double replaceable(double x) { return 5 * x; }

static double triple(double x) { return 3 * x; }
static double cube(double x) { return x * x * x; }
Function *chosen(int which) { return which ? cube : triple; }
