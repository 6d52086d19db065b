#include <enzyme/enzyme.h>

#include "library.h"

static double cube(double x) { return x * x * x; }
double slope_of_cube(double x) { return __enzyme_autodiff((void *)cube, x); }
double slope_of(double (*f)(double), double x) { return __enzyme_autodiff((void *)f, x); }
