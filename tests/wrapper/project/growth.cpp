#include "shapes.h"

static double area(const Shape *shape, double size) { return shape->area(size); }
static double square(double x) { return x * x; }

double growth(const Shape &shape, double size) {
  return __enzyme_autodiff<double>(area, enzyme_const, &shape, size);
}
double slope_of_square(double x) { return slope(square, x); }
