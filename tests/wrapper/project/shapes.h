#pragma once
#include <enzyme/enzyme>

struct Shape {
  virtual double area(double size) const = 0;
  virtual ~Shape() = default;
};

double growth(const Shape &shape, double size);
double slope_of_square(double x);

template <class F> double slope(F *f, double x) {
  return enzyme::get<0>(enzyme::get<0>(enzyme::autodiff<enzyme::Reverse>(f, enzyme::Active{x})));
}
