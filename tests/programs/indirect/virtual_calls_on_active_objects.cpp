// Objects with active members are made inside, called through a base class, downcast and deleted.
#include <memory>
#include <vector>

#include "../check.h"

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};
struct Circle : Shape {
  double radius;
  explicit Circle(double r) : radius(r) {}
  double area() const override { return M_PI * radius * radius; }
};
struct Rectangle : Shape {
  double width, height;
  Rectangle(double w, double h) : width(w), height(h) {}
  double area() const override { return width * height; }
};

double covered(const double *x, int n) {
  std::vector<std::unique_ptr<Shape>> shapes;
  for (int i = 0; i < n; i++)
    if (x[i] > 1) shapes.push_back(std::make_unique<Circle>(x[i]));
    else shapes.push_back(std::make_unique<Rectangle>(x[i], x[0]));
  double sum = 0;
  for (auto &shape : shapes) {
    if (auto *circle = dynamic_cast<Circle *>(shape.get())) circle->radius *= x[0];
    sum += shape->area();
  }
  return sum;
}

int main() { return CHECK(covered, 0.3, 1.8, 0.7, 1.2); }
