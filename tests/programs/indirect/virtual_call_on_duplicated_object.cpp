// The caller's object is active, and its shadow is simply a second object of the same class.
#include "../check.h"

struct Model {
  virtual double predict(double t) const = 0;
};
struct Line : Model {
  double slope, offset;
  Line(double slope, double offset) : slope(slope), offset(offset) {}
  double predict(double t) const override { return slope * t + offset; }
};

double loss(const Model *model) { return pow(model->predict(2) - 1, 2); }

int main() {
  Line line(3, 5), gradient(0, 0), direction(1, -1);
  __enzyme_autodiff((void *)loss, enzyme_dup, &line, &gradient);
  double slope = __enzyme_fwddiff((void *)loss, enzyme_dup, &line, &direction);
  const Model *volatile still_usable = &gradient;
  return EXPECT(gradient.slope, 2 * 10 * 2) | EXPECT(gradient.offset, 2 * 10) | EXPECT(slope, 40 - 20) |
         EXPECT(still_usable->predict(1), 40 + 20);
}
