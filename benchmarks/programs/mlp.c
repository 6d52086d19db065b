// Cross entropy of a classifier with two hidden layers over a batch of examples.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

enum { CLASSES = 10 };

// Each row of weights ends with its bias.
static void dense(int inputs, int outputs, const double *weight, const double *x, double *y) {
  for (int i = 0; i < outputs; i++) {
    const double *row = &weight[i * (inputs + 1)];
    double sum = row[inputs];
    for (int j = 0; j < inputs; j++) sum += row[j] * x[j];
    y[i] = sum;
  }
}

static double loss(int width, int batch, const double *weight, const double *examples, const int *labels) {
  double *first = malloc(width * sizeof(double)), *second = malloc(width * sizeof(double));
  int layer = width * (width + 1);
  double total = 0;
  for (int b = 0; b < batch; b++) {
    dense(width, width, weight, &examples[b * width], first);
    for (int i = 0; i < width; i++) first[i] = tanh(first[i]);
    dense(width, width, weight + layer, first, second);
    for (int i = 0; i < width; i++) second[i] = fmax(second[i], 0);
    double score[CLASSES], sum = 0;
    dense(width, CLASSES, weight + 2 * layer, second, score);
    for (int c = 0; c < CLASSES; c++) sum += exp(score[c]);
    total += log(sum) - score[labels[b]];
  }
  free(first);
  free(second);
  return total / batch;
}

static int width, batch, *labels;
static double *weight, *d_weight, *examples;

void setup(const int *size) {
  width = size[0], batch = size[1];
  int count = (2 * width + CLASSES) * (width + 1);
  weight = uniform(count, -1 / sqrt(width), 1 / sqrt(width)), d_weight = gradient_for(weight, count);
  examples = uniform(batch * width, 0, 1), labels = uniform_indices(batch, CLASSES);
}

double primal(void) { return loss(width, batch, weight, examples, labels); }

void derivative(void) {
  __enzyme_autodiff((void *)loss, width, batch, enzyme_dup, weight, d_weight, enzyme_const, examples,
                    enzyme_const, labels);
}
