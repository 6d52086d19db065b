// A residual feed-forward block in single precision: layer norm, dense, GELU, dense.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

static void dense(float *out, const float *in, const float *weight, int T, int from, int to) {
  for (int t = 0; t < T; t++)
    for (int o = 0; o < to; o++) {
      float sum = weight[from * to + o];
      for (int i = 0; i < from; i++) sum += in[t * from + i] * weight[o * from + i];
      out[t * to + o] = sum;
    }
}

static void block(int T, int C, const float *params, const float *x, float *y) {
  const float *gain = params, *bias = gain + C, *up = bias + C, *down = up + (C + 1) * 4 * C;
  float *normed = malloc(T * C * sizeof(float)), *hidden = malloc(T * 4 * C * sizeof(float));
  for (int t = 0; t < T; t++) {
    const float *row = x + t * C;
    float mean = 0, variance = 0;
    for (int i = 0; i < C; i++) mean += row[i];
    mean /= C;
    for (int i = 0; i < C; i++) variance += (row[i] - mean) * (row[i] - mean);
    float scale = 1 / sqrtf(variance / C + 1e-5f);
    for (int i = 0; i < C; i++) normed[t * C + i] = (row[i] - mean) * scale * (1 + gain[i]) + bias[i];
  }
  dense(hidden, normed, up, T, C, 4 * C);
  for (int i = 0; i < T * 4 * C; i++) {
    float h = hidden[i];
    hidden[i] = 0.5f * h * (1 + tanhf(0.7978846f * (h + 0.044715f * h * h * h)));
  }
  dense(y, hidden, down, T, 4 * C, C);
  for (int i = 0; i < T * C; i++) y[i] += x[i];
  free(normed), free(hidden);
}

static int T, C, count;
static float *params, *d_params, *x, *d_x, *y, *d_y, *upstream;
static double *gradient;

static float *floats(int n, double range) {
  double *wide = uniform(n, -range, range);
  float *narrow = malloc(n * sizeof(float));
  for (int i = 0; i < n; i++) narrow[i] = wide[i];
  free(wide);
  return narrow;
}

void setup(const int *size) {
  T = size[0], C = size[1], count = 8 * C * C + 7 * C;
  params = floats(count, 0.2), d_params = floats(count, 0), x = floats(T * C, 1), d_x = floats(T * C, 0);
  y = floats(T * C, 0), d_y = floats(T * C, 0), upstream = floats(T * C, 1);
  gradient = derivatives(count + T * C);
}

double primal(void) { return block(T, C, params, x, y), y[0]; }

void derivative(void) {
  memset(d_params, 0, count * sizeof(float)), memset(d_x, 0, T * C * sizeof(float));
  memcpy(d_y, upstream, T * C * sizeof(float));
  __enzyme_autodiff((void *)block, T, C, enzyme_dup, params, d_params, enzyme_dup, x, d_x,
                    enzyme_dup, y, d_y);
  for (int i = 0; i < count; i++) gradient[i] = d_params[i];
  for (int i = 0; i < T * C; i++) gradient[count + i] = d_x[i];
}
