// Squared error of a three-layer message-passing network with gated edges on a random graph.
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "bench.h"

namespace {

constexpr int WIDTH = 16, LAYERS = 3;
using Features = std::array<double, WIDTH>;
using Matrix = std::array<Features, WIDTH>;

struct Layer {
  Matrix own, sent;
  Features gate, bias;
};

double dot(const Features &a, const Features &b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Features operator*(const Matrix &m, const Features &x) {
  Features y;
  for (int i = 0; i < WIDTH; i++) y[i] = dot(m[i], x);
  return y;
}

double loss(const Layer *layers, int nodes, int edges, const int *ends, const double *input) {
  std::vector<Features> state(nodes), message(nodes), inbox(nodes);
  for (int v = 0; v < nodes; v++)
    for (int k = 1; k < WIDTH; k++) state[v][k] = input[v * WIDTH + k];  // feature 0 is to be predicted
  for (const Layer *layer = layers; layer < layers + LAYERS; layer++) {
    for (int v = 0; v < nodes; v++) message[v] = layer->sent * state[v], inbox[v] = layer->own * state[v];
    for (int e = 0; e < edges; e++) {
      int from = ends[2 * e], to = ends[2 * e + 1];
      double open = 1 / (1 + std::exp(dot(layer->gate, state[to]) - dot(layer->gate, state[from])));
      for (int k = 0; k < WIDTH; k++) inbox[to][k] += open * message[from][k];
    }
    for (int v = 0; v < nodes; v++)
      for (int k = 0; k < WIDTH; k++) state[v][k] += std::tanh(inbox[v][k] + layer->bias[k]);
  }
  double total = 0;
  for (int v = 0; v < nodes; v++) total += std::pow(state[v][0] - input[v * WIDTH], 2);
  return total / nodes;
}

int nodes, edges, *ends;
double *weights, *d_weights, *input;

}  // namespace

void setup(const int *size) {
  const int count = LAYERS * sizeof(Layer) / sizeof(double);
  nodes = size[0], edges = size[1], ends = uniform_indices(2 * edges, nodes);
  weights = uniform(count, -0.15, 0.15), d_weights = gradient_for(weights, count);
  input = uniform(nodes * WIDTH, -1, 1);
}

double primal() { return loss(reinterpret_cast<Layer *>(weights), nodes, edges, ends, input); }

void derivative() {
  __enzyme_autodiff((void *)loss, enzyme_dup, weights, d_weights, nodes, edges, enzyme_const, ends,
                    enzyme_const, input);
}
