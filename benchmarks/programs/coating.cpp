// Reflectance of a stack of thin films over a spectrum, and its tangent for a change of their depths.
// It divides norms, since Enzyme's tangent of a complex quotient is wrong.
#include <cmath>
#include <complex>

#include "bench.h"

namespace {

using Complex = std::complex<double>;

void reflectance(int layers, int colours, const double *depth, const double *index, double *spectrum) {
  const Complex i(0, 1);
  for (int colour = 0; colour < colours; colour++) {
    double wavelength = 400 + 300.0 * colour / colours;
    Complex electric = 1, magnetic = 1.52;
    for (int layer = 0; layer < layers; layer++) {
      double n = index[layer] + 4000 / (wavelength * wavelength);
      double phase = 2 * M_PI * n * depth[layer] / wavelength;
      Complex next = std::cos(phase) * electric + i * std::sin(phase) / n * magnetic;
      magnetic = i * n * std::sin(phase) * electric + std::cos(phase) * magnetic;
      electric = next;
    }
    spectrum[colour] = std::norm(electric - magnetic) / std::norm(electric + magnetic);
  }
}

int layers, colours;
double *depth, *change, *indices, *spectrum, *d_spectrum;

}  // namespace

void setup(const int *size) {
  layers = size[0], colours = size[1];
  depth = uniform(layers, 50, 150), change = uniform(layers, -1, 1), indices = uniform(layers, 1.38, 2.3);
  spectrum = zeros(colours), d_spectrum = derivatives(colours);
}

double primal() {
  reflectance(layers, colours, depth, indices, spectrum);
  return spectrum[0];
}

void derivative() {
  __enzyme_fwddiff((void *)reflectance, layers, colours, enzyme_dup, depth, change, enzyme_const, indices,
                   enzyme_dup, spectrum, d_spectrum);
}
