// An exception leaves the derivative and reaches the caller, with nothing leaked; the next call is right.
#include <stdexcept>
#include <vector>

#include "../check.h"

double log_product(const double *x, int n) {
  std::vector<double> logs;
  double product = 1;
  for (int i = 0; i < n; i++) {
    if (x[i] <= 0) throw std::domain_error("not positive");
    logs.push_back(log(x[i]));
    product *= logs.back() + logs.front();
  }
  return product;
}

int main() {
  double x[3] = {2, 3, -1}, dx[3] = {};
  int caught = 0;
  try {
    __enzyme_autodiff((void *)log_product, enzyme_dup, x, dx, 3);
  } catch (const std::domain_error &) {
    caught++;
  }
  try {
    __enzyme_fwddiff((void *)log_product, enzyme_dup, x, dx, 3);
  } catch (const std::domain_error &) {
    caught++;
  }
  return EXPECT(caught, 2) | CHECK(log_product, 2.0, 3.0, 1.5);
}
