// A list's nodes are relinked by splicing, sorting, reversing and swapping.
#include <list>

#include "../check.h"

double relinked(const double *x, int n) {
  std::list<double> first(x, x + n), second{x[0] * x[1], 0.5}, empty;
  first.splice(std::next(first.begin()), second, second.begin());
  first.sort();
  first.reverse();
  first.swap(second);
  second.swap(empty);
  empty.remove_if([](double value) { return value > 1; });
  first.splice(first.end(), empty);
  double sum = 0;
  for (double value : first) sum = sin(sum) + 2 * value;
  return sum * *first.rbegin();
}

int main() { return CHECK(relinked, 0.3, -0.8, 1.1, 0.6); }
