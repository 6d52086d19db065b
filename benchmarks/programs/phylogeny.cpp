// Log likelihood of DNA sequences on a balanced tree, by recursive pruning, for its branch lengths.
#include <array>
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

using Bases = std::array<double, 4>;

// Kimura's chances that a base stays, turns into its chemical twin, or into a given one of the others.
struct Branch {
  double same, twin, other;

  Bases operator()(const Bases &below) const {
    Bases above;
    for (int b = 0; b < 4; b++)
      above[b] = same * below[b] + twin * below[b ^ 1] + other * (below[b ^ 2] + below[b ^ 3]);
    return above;
  }
};

// Node k has the children 2k and 2k + 1, and the leaves are numbered from `species` on.
Bases prune(const std::vector<Branch> &branches, int node, int species, const int *column) {
  Bases partial{};
  if (node >= species) {
    partial[column[node - species]] = 1;
    return partial;
  }
  Bases left = branches[2 * node](prune(branches, 2 * node, species, column));
  Bases right = branches[2 * node + 1](prune(branches, 2 * node + 1, species, column));
  for (int b = 0; b < 4; b++) partial[b] = left[b] * right[b];
  return partial;
}

double likelihood(const double *lengths, int species, int sites, const int *alignment) {
  std::vector<Branch> branches(2 * species);
  for (int k = 2; k < 2 * species; k++) {
    double slow = std::exp(-lengths[k]), fast = std::exp(-1.5 * lengths[k]);
    branches[k] = {(1 + slow + 2 * fast) / 4, (1 + slow - 2 * fast) / 4, (1 - slow) / 4};
  }
  double total = 0;
  for (int site = 0; site < sites; site++) {
    Bases root = prune(branches, 1, species, alignment + site * species);
    total += std::log((root[0] + root[1] + root[2] + root[3]) / 4);
  }
  return total;
}

int species, sites, *alignment;
double *lengths, *d_lengths;

}  // namespace

void setup(const int *size) {
  species = size[0], sites = size[1], alignment = uniform_indices(species * sites, 4);
  lengths = uniform(2 * species, 0.05, 0.5), d_lengths = gradient_for(lengths, 2 * species);
}

double primal() { return likelihood(lengths, species, sites, alignment); }

void derivative() {
  __enzyme_autodiff((void *)likelihood, enzyme_dup, lengths, d_lengths, species, sites,
                    enzyme_const, alignment);
}
