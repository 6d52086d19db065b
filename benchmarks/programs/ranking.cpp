// Pairwise ranking loss of a recommender, whose users and items are rows of one table of embeddings.
#include <cmath>
#include <numeric>
#include <vector>

#include "bench.h"

namespace {

struct Preference {
  int user, liked, ignored;
};

double loss(const double *table, int width, const std::vector<Preference> &preferences) {
  auto dot = [=](int a, int b) {
    return std::inner_product(table + a * width, table + (a + 1) * width, table + b * width, 0.0);
  };
  double total = 0;
  for (const auto &[user, liked, ignored] : preferences) {
    total += std::log1p(std::exp(dot(user, ignored) - dot(user, liked)));
    total += 0.01 * (dot(user, user) + dot(liked, liked) + dot(ignored, ignored));
  }
  return total;
}

int width;
double *table, *d_table;
std::vector<Preference> preferences;

}  // namespace

void setup(const int *size) {
  int users = size[0], count = size[1];
  width = size[2];
  table = uniform(2 * users * width, -0.5, 0.5), d_table = gradient_for(table, 2 * users * width);
  const int *row = uniform_indices(3 * count, users);
  for (int i = 0; i < count; i++, row += 3) preferences.push_back({row[0], users + row[1], users + row[2]});
}

double primal() { return loss(table, width, preferences); }

void derivative() { __enzyme_autodiff((void *)loss, enzyme_dup, table, d_table, width, enzyme_const, &preferences); }
