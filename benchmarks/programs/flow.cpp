// Negative log density of samples under a normalising flow made of affine coupling layers.
#include <cmath>
#include <vector>

#include "bench.h"

namespace {

constexpr int COUPLINGS = 4;

struct Dense {
  int inputs, outputs;
  const double *weights;  // each row ends with its bias

  int size() const { return outputs * (inputs + 1); }

  template <class Activation> void operator()(const double *x, double *y, Activation activation) const {
    for (int i = 0; i < outputs; i++) {
      const double *row = weights + i * (inputs + 1);
      double sum = row[inputs];
      for (int j = 0; j < inputs; j++) sum += row[j] * x[j];
      y[i] = activation(sum);
    }
  }
};

double surprise(const double *weights, int half, int width, int batch, const double *samples) {
  std::vector<double> z(2 * half), hidden(width), affine(2 * half);
  double total = 0;
  for (int sample = 0; sample < batch; sample++) {
    for (int i = 0; i < 2 * half; i++) z[i] = samples[sample * 2 * half + i];
    const double *next = weights;
    for (int layer = 0; layer < COUPLINGS; layer++) {
      const int kept = layer % 2 * half, moved = half - kept;
      const Dense first{half, width, next}, second{width, 2 * half, next + first.size()};
      next += first.size() + second.size();
      first(&z[kept], hidden.data(), [](double x) { return x / (1 + std::exp(-x)); });
      second(hidden.data(), affine.data(), [](double x) { return x; });
      for (int i = 0; i < half; i++) {
        double stretch = std::tanh(affine[i]);
        z[moved + i] = z[moved + i] * std::exp(stretch) + affine[half + i];
        total -= stretch;
      }
    }
    for (double value : z) total += value * value / 2;
  }
  return total / batch;
}

int half, width, batch;
double *weights, *d_weights, *samples;

}  // namespace

void setup(const int *size) {
  half = size[0], width = size[1], batch = size[2];
  const int count = COUPLINGS * (width * (half + 1) + 2 * half * (width + 1));
  weights = uniform(count, -0.2, 0.2), d_weights = gradient_for(weights, count);
  samples = uniform(2 * half * batch, -1, 2);
}

double primal() { return surprise(weights, half, width, batch, samples); }

void derivative() {
  __enzyme_autodiff((void *)surprise, enzyme_dup, weights, d_weights, half, width, batch,
                    enzyme_const, samples);
}
