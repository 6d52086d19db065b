// The same bytes hold an integer, a double or a pair, as the data decides.
#include <optional>
#include <variant>
#include <vector>

#include "../check.h"

struct Range { double low, high; };
using Setting = std::variant<long, double, Range>;

struct Size {
  double operator()(long count) const { return count; }
  double operator()(double value) const { return value * value; }
  double operator()(Range range) const { return range.high - range.low; }
};

__attribute__((noinline)) std::optional<double> root(double v) {
  return v > 0 ? std::optional(sqrt(v)) : std::nullopt;
}

double total_size(const double *x, int n) {
  std::vector<Setting> settings;
  for (int i = 0; i < n; i++)
    settings.push_back(x[i] < 0 ? Setting(i + 2L) : x[i] < 1 ? Setting(x[i]) : Setting(Range{x[0], x[i]}));
  double product = 1;
  for (int i = 0; i < n; i++) product *= std::visit(Size(), settings[i]) + root(x[i]).value_or(x[0]);
  return product;
}

int main() { return CHECK(total_size, 0.3, -0.8, 1.4, 0.6); }
