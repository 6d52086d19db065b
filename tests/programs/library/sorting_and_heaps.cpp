// Active values are moved by sort, stable_sort, nth_element and a priority queue.
#include <algorithm>
#include <queue>
#include <vector>

#include "../check.h"

double order_statistics(const double *x, int n) {
  std::vector<double> values;
  std::vector<std::pair<int, double>> keyed;
  for (int i = 0; i < 40; i++) {
    values.push_back(sin(x[i % n] * (i + 1)));
    keyed.emplace_back(i * 7 % 5, values.back());
  }
  std::priority_queue<double> heap(values.begin(), values.end());
  heap.pop();
  std::nth_element(values.begin(), values.begin() + 20, values.end());
  double sum = heap.top() * values[20];
  std::sort(values.begin(), values.end());
  std::stable_sort(keyed.begin(), keyed.end(), [](auto &a, auto &b) { return a.first < b.first; });
  for (int i = 0; i < 40; i++) sum += values[i] * keyed[i].second;
  return sum;
}

int main() { return CHECK(order_statistics, 0.317, -0.829, 1.153); }
