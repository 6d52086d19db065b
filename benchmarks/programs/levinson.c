// Log prediction error of speech frames by Levinson's recursion, for the pre-emphasis and window width.
#include <math.h>

#include "bench.h"

enum { FRAME = 240, HOP = 80, ORDER = 16 };

static double prediction_error(const double *r) {
  double a[ORDER + 1] = {1}, previous[ORDER + 1], error = r[0];
  for (int m = 1; m <= ORDER; m++) {
    double sum = 0;
    for (int k = 0; k < m; k++) sum += a[k] * r[m - k];
    double reflection = -sum / error;
    for (int k = 0; k <= m; k++) previous[k] = a[k];
    for (int k = 1; k <= m; k++) a[k] += reflection * previous[m - k];
    error *= 1 - reflection * reflection;
  }
  return error;
}

static double coding_cost(const double *settings, int frames, const double *speech) {
  double emphasis = settings[0], width = settings[1], window[FRAME], frame[FRAME], r[ORDER + 1], total = 0;
  for (int i = 0; i < FRAME; i++) {
    double offset = (2.0 * i / (FRAME - 1) - 1) / width;
    window[i] = exp(-offset * offset / 2);
  }
  for (int f = 0; f < frames; f++) {
    const double *x = speech + f * HOP;
    for (int i = 0; i < FRAME; i++) frame[i] = window[i] * (x[i + 1] - emphasis * x[i]);
    for (int lag = 0; lag <= ORDER; lag++) {
      r[lag] = 0;
      for (int i = lag; i < FRAME; i++) r[lag] += frame[i] * frame[i - lag];
    }
    total += log(prediction_error(r));
  }
  return total / frames;
}

static double settings[2] = {0.9, 0.4}, *d_settings, *speech;
static int frames;

void setup(const int *size) {
  frames = size[0], d_settings = gradient_for(settings, 2), speech = uniform(frames * HOP + FRAME, -1, 1);
  for (int t = 2; t < frames * HOP + FRAME; t++) speech[t] += 1.4 * speech[t - 1] - 0.8 * speech[t - 2];
}

double primal(void) { return coding_cost(settings, frames, speech); }

void derivative(void) {
  for (int k = 0; k < 2; k++) {
    double seed[2] = {k == 0, k == 1};
    d_settings[k] = __enzyme_fwddiff_scalar((void *)coding_cost, enzyme_dup, settings, seed, frames,
                                            enzyme_const, speech);
  }
}
