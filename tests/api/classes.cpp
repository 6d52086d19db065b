#include <cmath>
#include <stdexcept>
#include <vector>

namespace physics {
double norm(const std::vector<double> &x) {
  std::vector<double> squares;
  for (double each : x) squares.push_back(each * each);
  double sum = 0;
  for (double each : squares) sum += each;
  return std::sqrt(sum);
}
}  // namespace physics

template <class T> T cube(const T &x) { return x * x * x; }
template double cube(const double &);

float twice(float x) { return 2 * x; }
double twice(double x) { return 2 * x; }

[[enzyme::inactive]] double frozen(double x) { return x; }
double masked(double x) { return x * frozen(x); }

struct Shape {
  virtual double area(double side) const = 0;
};
struct Square : Shape {
  double scale;
  explicit Square(double scale) : scale(scale) {}
  double area(double side) const override { return scale * side * side; }
};
static std::vector<Shape *> shapes(1);  // It needs its constructor to have run.
Shape *make_shape(double scale) { return shapes.at(0) = new Square(scale); }
double area(const Shape *shape, double side) { return shape->area(side); }

double positive(double x) {
  if (x < 0) throw std::domain_error("negative");
  return std::sqrt(x);
}

std::vector<double> running_products(std::vector<double> x, const std::vector<int> &keep) {
  for (size_t i = 1; i < x.size(); i++) x[i] *= x[i - 1];
  std::vector<double> kept;
  for (int index : keep) kept.push_back(x.at(index));
  return kept;
}

void squares(const std::vector<double> &x, std::vector<double> &y) {
  y.resize(x.size());
  for (size_t i = 0; i < x.size(); i++) y[i] = x[i] * x[i];
}
