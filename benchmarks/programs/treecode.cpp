// Gravitational energy of a sheet of stars by a recursive Barnes-Hut walk over a balanced k-d tree.
#include <algorithm>
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

struct Body {
  double x, y, mass;
};

// Node k covers the stars in [low, high), and its children are 2k and 2k + 1.
void summarise(std::vector<Body> &tree, int k, const Body *stars, int low, int high) {
  if (high - low == 1) {
    tree[k] = stars[low];
    return;
  }
  summarise(tree, 2 * k, stars, low, (low + high) / 2);
  summarise(tree, 2 * k + 1, stars, (low + high) / 2, high);
  const Body &a = tree[2 * k], &b = tree[2 * k + 1];
  double mass = a.mass + b.mass;
  tree[k] = {(a.mass * a.x + b.mass * b.x) / mass, (a.mass * a.y + b.mass * b.y) / mass, mass};
}

double potential(const std::vector<Body> &tree, int k, int low, int high, double area, const Body &star) {
  double dx = tree[k].x - star.x, dy = tree[k].y - star.y, r2 = dx * dx + dy * dy;
  if (high - low == 1 || area < 0.4 * r2) return -tree[k].mass / std::sqrt(r2 + 1e-3);
  int middle = (low + high) / 2;
  return potential(tree, 2 * k, low, middle, area / 2, star) +
         potential(tree, 2 * k + 1, middle, high, area / 2, star);
}

double energy(int n, const Body *stars) {
  std::vector<Body> tree(4 * n);
  summarise(tree, 1, stars, 0, n);
  double total = 0;
  for (int i = 0; i < n; i++) total += 0.5 * stars[i].mass * potential(tree, 1, 0, n, 1.0, stars[i]);
  return total / n / n;
}

void arrange(Body *first, Body *last, bool by_x) {
  if (last - first < 2) return;
  Body *middle = first + (last - first) / 2;
  std::sort(first, last, [=](const Body &a, const Body &b) { return by_x ? a.x < b.x : a.y < b.y; });
  arrange(first, middle, !by_x), arrange(middle, last, !by_x);
}

int n;
Body *stars;
double *d_stars;

}  // namespace

void setup(const int *size) {
  n = size[0];
  double *values = uniform(3 * n, 0.1, 1.1);
  stars = reinterpret_cast<Body *>(values), d_stars = gradient_for(values, 3 * n);
  arrange(stars, stars + n, true);
}

double primal() { return energy(n, stars); }

void derivative() { __enzyme_autodiff((void *)energy, n, enzyme_dup, stars, d_stars); }
