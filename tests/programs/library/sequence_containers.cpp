// A deque crosses its block boundaries, a list is spliced, and a vector is edited in the middle.
#include <deque>
#include <list>
#include <numeric>
#include <vector>

#include "../check.h"

double moving_window(const double *x, int n) {
  std::deque<double> window(x, x + n);
  for (int i = 0; i < 150; i++) {
    window.push_back(0.9 * window.front() + 0.1 * sin(window.back()));
    if (i % 3) window.pop_front();
  }
  return std::accumulate(window.begin(), window.end(), 0.0);
}

double edited(const double *x, int n) {
  std::list<double> first(x, x + n), second{x[0] * x[1], 2};
  first.splice(std::next(first.begin()), second);
  first.remove_if([](double v) { return v < -0.5; });
  first.reverse();
  std::vector<double> row(first.begin(), first.end());
  row.insert(row.begin() + 1, 2, x[2] * x[2]);
  row.erase(row.begin());
  return std::accumulate(row.begin(), row.end(), 0.0, [](double sum, double v) { return sin(sum) + v; });
}

int main() { return CHECK(moving_window, 0.3, -0.8, 1.1) | CHECK(edited, 0.3, -0.8, 1.1, 0.6); }
