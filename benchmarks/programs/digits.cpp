// Loss of a small image classifier in single precision: convolution, ReLU, mean pooling, dense, softmax.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

constexpr int SIDE = 20, K = 5, MAPS = 6, OUT = SIDE - K + 1, POOLED = OUT / 2, CLASSES = 10;
constexpr int FEATURES = MAPS * POOLED * POOLED;

struct Weights {
  float kernel[MAPS][K][K], offset[MAPS], dense[CLASSES][FEATURES], bias[CLASSES];
};
constexpr int COUNT = sizeof(Weights) / sizeof(float);

void loss(const Weights &w, int batch, const float *images, const int *labels, float *total) {
  std::vector<float> features(FEATURES);
  *total = 0;
  for (int b = 0; b < batch; b++) {
    const float *image = images + b * SIDE * SIDE;
    std::fill(features.begin(), features.end(), 0.f);
    for (int m = 0; m < MAPS; m++)
      for (int y = 0; y < OUT; y++)
        for (int x = 0; x < OUT; x++) {
          float sum = w.offset[m];
          for (int i = 0; i < K; i++)
            for (int j = 0; j < K; j++) sum += w.kernel[m][i][j] * image[(y + i) * SIDE + x + j];
          features[(m * POOLED + y / 2) * POOLED + x / 2] += 0.25f * std::max(sum, 0.f);
        }
    std::array<float, CLASSES> score;
    for (int c = 0; c < CLASSES; c++) {
      score[c] = w.bias[c];
      for (int f = 0; f < FEATURES; f++) score[c] += w.dense[c][f] * features[f];
    }
    float top = *std::max_element(score.begin(), score.end()), sum = 0;
    for (float s : score) sum += std::exp(s - top);
    *total += (top + std::log(sum) - score[labels[b]]) / batch;
  }
}

Weights weights, d_weights;
std::vector<float> images;
int batch, *labels;
double *gradient;

}  // namespace

void setup(const int *size) {
  batch = size[0], labels = uniform_indices(batch, CLASSES), gradient = derivatives(COUNT);
  const double *pixels = uniform(batch * SIDE * SIDE, -1, 1);
  images.assign(pixels, pixels + batch * SIDE * SIDE);
  std::copy_n(uniform(COUNT, -0.2, 0.2), COUNT, reinterpret_cast<float *>(&weights));
}

double primal() {
  float total;
  loss(weights, batch, images.data(), labels, &total);
  return total;
}

void derivative() {
  float total, seed = 1;
  d_weights = {};
  __enzyme_autodiff((void *)loss, enzyme_dup, &weights, &d_weights, batch, enzyme_const, images.data(),
                    enzyme_const, labels, enzyme_dup, &total, &seed);
  std::copy_n(reinterpret_cast<float *>(&d_weights), COUNT, gradient);
}
