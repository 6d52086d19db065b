// One head of self-attention with its projections, on a small matrix class.
#include <algorithm>
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

struct Matrix {
  int rows, columns;
  std::vector<double> data;

  Matrix(int rows, int columns) : rows(rows), columns(columns), data(rows * columns) {}
  double &operator()(int i, int j) { return data[i * columns + j]; }
};

Matrix project(int tokens, int width, const double *input, const double *weight) {
  Matrix result(tokens, width);
  for (int i = 0; i < tokens; i++)
    for (int j = 0; j < width; j++)
      for (int k = 0; k < width; k++) result(i, j) += input[i * width + k] * weight[k * width + j];
  return result;
}

double loss(int tokens, int width, const double *weights, const double *input) {
  Matrix query = project(tokens, width, input, weights);
  Matrix key = project(tokens, width, input, weights + width * width);
  Matrix value = project(tokens, width, input, weights + 2 * width * width);
  std::vector<double> score(tokens);
  double total = 0;
  for (int i = 0; i < tokens; i++) {
    double largest = -1e300, sum = 0;
    for (int j = 0; j < tokens; j++) {
      double dot = 0;
      for (int k = 0; k < width; k++) dot += query(i, k) * key(j, k);
      score[j] = dot / std::sqrt(width);
      largest = std::max(largest, score[j]);
    }
    for (int j = 0; j < tokens; j++) sum += score[j] = std::exp(score[j] - largest);
    for (int k = 0; k < width; k++) {
      double mixed = 0;
      for (int j = 0; j < tokens; j++) mixed += score[j] / sum * value(j, k);
      total += mixed * mixed;
    }
  }
  return total;
}

int tokens, width;
double *weights, *d_weights, *input;

}  // namespace

void setup(const int *size) {
  tokens = size[0], width = size[1];
  weights = uniform(3 * width * width, -0.3, 0.3), d_weights = gradient_for(weights, 3 * width * width);
  input = uniform(tokens * width, -1, 1);
}

double primal() { return loss(tokens, width, weights, input); }

void derivative() {
  __enzyme_autodiff((void *)loss, tokens, width, enzyme_dup, weights, d_weights, enzyme_const, input);
}
