// A virtual function that the requesting file has never heard of, and a template with a request in two files.
#include "shapes.h"

#include <cstdio>

namespace {
struct Rectangle : Shape {
  double ratio = 3;
  double area(double size) const override { return ratio * size * size; }
};
double cube(double x) { return x * x * x; }
int constructed = std::printf("once ");
}  // namespace

int main() { std::printf("%g %g %g\n", growth(Rectangle{}, 2), slope_of_square(5), slope(cube, 3)); }
