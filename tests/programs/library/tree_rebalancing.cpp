// Many insertions and erasures keep the order of a multimap, and the invariants of libstdc++'s tree.
#include <map>

#include "../check.h"

double churn(const double *x, int n) {
  std::multimap<int, double> entries;
  unsigned seed = 1;
  double sum = 0;
  for (int i = 0; i < 3000; i++) {
    seed = seed * 1103515245 + 12345;
    int key = seed >> 16 & 127;
    bool grows = i / 500 % 2 == 0;
    if (entries.empty() || (seed >> 24 & 3) < (grows ? 3 : 1)) {
      entries.emplace(key, x[i % n] * key / 128);
    } else {
      auto victim = entries.lower_bound(key);
      entries.erase(victim == entries.end() ? std::prev(victim) : victim);
    }
    if (i % 7 || entries.empty()) continue;
    double weight = 0.01;
    for (auto [key, value] : entries) sum += (weight *= 0.9) * value;
    for (auto at = entries.rbegin(); at != entries.rend(); ++at) sum += (weight *= 1.1) * at->second;
#ifdef __GLIBCXX__
    auto root = entries.end()._M_node->_M_parent;
    int depth = -1;
    for (auto at = entries.begin(); at != entries.end(); ++at) {
      auto node = at._M_node;
      if (node->_M_color == std::_S_red && node->_M_parent->_M_color == std::_S_red) return NAN;
      if (node->_M_left && node->_M_right) continue;
      int blacks = 1;
      for (; node != root; node = node->_M_parent) blacks += node->_M_color == std::_S_black;
      if (depth >= 0 && blacks != depth) return NAN;
      depth = blacks;
    }
#endif
  }
  return sum;
}

int main() { return CHECK(churn, 0.3, -0.8, 1.1); }
