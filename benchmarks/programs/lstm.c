// Cross entropy of a stack of LSTM layers with diagonal weights that predicts the next character.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static void lstm_layer(int width, const double *weight, const double *bias, const double *input,
                       double *hidden, double *cell) {
  for (int i = 0; i < width; i++) {
    double forget = sigmoid(input[i] * weight[i] + bias[i]);
    double admit = sigmoid(hidden[i] * weight[width + i] + bias[width + i]);
    double emit = sigmoid(input[i] * weight[2 * width + i] + bias[2 * width + i]);
    double change = tanh(hidden[i] * weight[3 * width + i] + bias[3 * width + i]);
    cell[i] = cell[i] * forget + admit * change;
    hidden[i] = emit * tanh(cell[i]);
  }
}

// `ends` holds the input weights, the output weights and the output bias.
static double loss(int layers, int length, int width, const double *gates, const double *ends,
                   const double *text) {
  double *hidden = calloc(layers * width, sizeof(double)), *cell = calloc(layers * width, sizeof(double));
  double *input = malloc(width * sizeof(double)), *score = malloc(width * sizeof(double));
  double total = 0;
  for (int t = 0; t + 1 < length; t++) {
    for (int i = 0; i < width; i++) input[i] = text[t * width + i] * ends[i];
    for (int l = 0; l < layers; l++) {
      lstm_layer(width, &gates[8 * l * width], &gates[(8 * l + 4) * width], input, &hidden[l * width],
                 &cell[l * width]);
      for (int i = 0; i < width; i++) input[i] = hidden[l * width + i];
    }
    double sum = 0;
    for (int i = 0; i < width; i++) {
      score[i] = input[i] * ends[width + i] + ends[2 * width + i];
      sum += exp(score[i]);
    }
    double normaliser = log(sum);
    for (int i = 0; i < width; i++) total -= text[(t + 1) * width + i] * (score[i] - normaliser);
  }
  free(hidden);
  free(cell);
  free(input);
  free(score);
  return total / (length - 1);
}

static int layers, length, width;
static double *gates, *ends, *text, *d_gates, *d_ends;

void setup(const int *size) {
  layers = size[0], length = size[1], width = size[2];
  gates = uniform(8 * layers * width, 0, 1), d_gates = gradient_for(gates, 8 * layers * width);
  ends = uniform(3 * width, 0, 1), d_ends = gradient_for(ends, 3 * width);
  text = uniform(length * width, 0, 1);
  for (int i = 0; i < length * width; i++) text[i] = round(text[i]);
}

double primal(void) { return loss(layers, length, width, gates, ends, text); }

void derivative(void) {
  __enzyme_autodiff((void *)loss, layers, length, width, enzyme_dup, gates, d_gates, enzyme_dup, ends, d_ends,
                    enzyme_const, text);
}
