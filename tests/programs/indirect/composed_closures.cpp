// std::function holds closures that capture active values, small ones in place and big ones on the heap.
#include <functional>

#include "../check.h"

using Curve = std::function<double(double)>;

Curve compose(Curve outer, Curve inner) {
  return [=](double t) { return outer(inner(t)); };
}

double pipeline(const double *x, int n) {
  double visited = 0;
  Curve curve = [&visited](double t) { return visited += t; };
  for (int i = 1; i < n; i++) curve = compose([gain = x[i]](double t) { return sin(gain * t); }, curve);
  double first = curve(x[0]);
  return first * curve(1) + visited;
}

int main() { return CHECK(pipeline, 0.3, -0.8, 1.1, 0.6); }
