// A convolutional layer with ReLU and max pooling, and the squared error of its output.
#include <stdlib.h>

#include "bench.h"

static double loss(int side, int inputs, int outputs, const double *kernel, const double *bias,
                   const double *image) {
  int inner = side - 2;
  double *feature = malloc(outputs * inner * inner * sizeof(double));
  for (int o = 0; o < outputs; o++)
    for (int y = 0; y < inner; y++)
      for (int x = 0; x < inner; x++) {
        double sum = bias[o];
        for (int c = 0; c < inputs; c++)
          for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
              sum += kernel[((o * inputs + c) * 3 + dy) * 3 + dx] * image[(c * side + y + dy) * side + x + dx];
        feature[(o * inner + y) * inner + x] = sum > 0 ? sum : 0;
      }
  double total = 0;
  for (int o = 0; o < outputs; o++)
    for (int y = 0; y + 1 < inner; y += 2)
      for (int x = 0; x + 1 < inner; x += 2) {
        const double *corner = &feature[(o * inner + y) * inner + x];
        double top = corner[0] > corner[1] ? corner[0] : corner[1];
        double bottom = corner[inner] > corner[inner + 1] ? corner[inner] : corner[inner + 1];
        double error = (top > bottom ? top : bottom) - 1;
        total += error * error;
      }
  free(feature);
  return total;
}

static int side, channels;
static double *kernel, *d_kernel, *bias, *d_bias, *image;

void setup(const int *size) {
  side = size[0], channels = size[1];
  kernel = uniform(channels * channels * 9, -0.3, 0.3), d_kernel = gradient_for(kernel, channels * channels * 9);
  bias = uniform(channels, -0.1, 0.1), d_bias = gradient_for(bias, channels);
  image = uniform(channels * side * side, -1, 1);
}

double primal(void) { return loss(side, channels, channels, kernel, bias, image); }

void derivative(void) {
  __enzyme_autodiff((void *)loss, side, channels, channels, enzyme_dup, kernel, d_kernel, enzyme_dup, bias, d_bias,
                    enzyme_const, image);
}
