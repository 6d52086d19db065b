// Connectionist temporal classification loss of a transcript, from a network's scores for each frame.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

enum { SYMBOLS = 29, BLANK = 0 };

static double log_add(double a, double b) { return a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b)); }

// Returns the log of the normaliser, which the loss keeps from drifting.
static double log_softmax(const double *score, double *result) {
  double sum = 0;
  for (int k = 0; k < SYMBOLS; k++) sum += exp(score[k]);
  for (int k = 0; k < SYMBOLS; k++) result[k] = score[k] - log(sum);
  return log(sum);
}

static double loss(int frames, const double *scores, int letters, const int *text) {
  const int states = 2 * letters + 1;  // the letters, with blanks around them
  double *alpha = malloc((frames + 1) * states * sizeof *alpha), chance[SYMBOLS], drift = 0;
  for (int s = 0; s < states; s++) alpha[s] = s == 0 ? 0 : -1e4;
  for (int t = 0; t < frames; t++) {
    double *before = alpha + t * states, *after = before + states;
    drift += pow(log_softmax(scores + t * SYMBOLS, chance), 2);
    for (int s = 0; s < states; s++) {
      int symbol = s % 2 ? text[s / 2] : BLANK;
      double ways = before[s];
      if (s > 0) ways = log_add(ways, before[s - 1]);
      if (s > 2 && symbol != BLANK && symbol != text[s / 2 - 1]) ways = log_add(ways, before[s - 2]);
      after[s] = ways + chance[symbol];
    }
  }
  double *end = alpha + (frames + 1) * states, total = log_add(end[-1], end[-2]);
  free(alpha);
  return 0.1 * drift - total;
}

static int frames, letters, *text;
static double *scores, *d_scores;

void setup(const int *size) {
  frames = size[0], letters = size[1], text = uniform_indices(letters, SYMBOLS - 1);
  for (int i = 0; i < letters; i++) text[i]++;
  scores = uniform(frames * SYMBOLS, -2, 2), d_scores = gradient_for(scores, frames * SYMBOLS);
}

double primal(void) { return loss(frames, scores, letters, text); }

void derivative(void) {
  __enzyme_autodiff((void *)loss, frames, enzyme_dup, scores, d_scores, letters, enzyme_const, text);
}
