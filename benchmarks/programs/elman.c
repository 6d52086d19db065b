// Cross entropy of a character-level Elman network with a softmax output, back-propagated through time.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { LETTERS = 27 };

typedef struct {
  int width;
  double *embedding, *recurrent, *readout;
} Network;

static double dot(int n, const double *a, const double *b) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

static double cross_entropy(const Network *net, int length, const int *text) {
  int w = net->width;
  double *h = calloc(w, sizeof(double)), *next = malloc(w * sizeof(double)), loss = 0;
  for (int t = 0; t < length; t++) {
    for (int i = 0; i < w; i++)
      next[i] = tanh(net->embedding[text[t] * w + i] + dot(w, net->recurrent + i * w, h));
    memcpy(h, next, w * sizeof(double));
    double logit[LETTERS], top = -1e30, sum = 0;
    for (int c = 0; c < LETTERS; c++) {
      logit[c] = dot(w, net->readout + c * w, h);
      if (logit[c] > top) top = logit[c];
    }
    for (int c = 0; c < LETTERS; c++) sum += exp(logit[c] - top);
    loss += top + log(sum) - logit[text[t + 1]];
  }
  free(h), free(next);
  return loss / length;
}

static Network net, d_net;
static int length, *text;

void setup(const int *size) {
  int w = size[0];
  length = size[1], text = uniform_indices(length + 1, LETTERS);
  net.width = d_net.width = w;
  net.embedding = uniform(LETTERS * w, -1, 1), d_net.embedding = gradient_for(net.embedding, LETTERS * w);
  net.recurrent = uniform(w * w, -0.15, 0.15), d_net.recurrent = gradient_for(net.recurrent, w * w);
  net.readout = uniform(LETTERS * w, -0.3, 0.3), d_net.readout = gradient_for(net.readout, LETTERS * w);
}

double primal(void) { return cross_entropy(&net, length, text); }

void derivative(void) {
  __enzyme_autodiff((void *)cross_entropy, enzyme_dup, &net, &d_net, length, enzyme_const, text);
}
