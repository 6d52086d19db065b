// Input impedance of a branching tree of elastic tubes over several frequencies, found recursively.
#include <cmath>
#include <initializer_list>

#include "bench.h"

namespace {

struct Phasor {
  double re, im;

  double square() const { return re * re + im * im; }
  Phasor inverse() const { return {re / square(), -im / square()}; }
  Phasor operator+(Phasor z) const { return {re + z.re, im + z.im}; }
};

struct Tube {
  double radius, length;

  Phasor series(double omega) const {
    double area = M_PI * radius * radius;
    return {8 * M_PI * 0.05 * length / (area * area), omega * 0.1 * length / area};
  }
  Phasor wall(double omega) const { return {0, omega * 0.002 * length * radius * radius * radius}; }
};

// Tube k feeds tubes 2k + 1 and 2k + 2, or else a lump of viscoelastic tissue.
Phasor impedance(const Tube *tubes, int count, int k, double omega) {
  const Tube &tube = tubes[k];
  Phasor admittance = tube.wall(omega);
  if (2 * k + 2 < count) {
    for (int child : {2 * k + 1, 2 * k + 2})
      admittance = admittance + impedance(tubes, count, child, omega).inverse();
  } else {
    admittance = admittance + Phasor{40, -300 / omega}.inverse();
  }
  return tube.series(omega) + admittance.inverse();
}

double misfit(const Tube *tubes, int count, int tones, const double *measured) {
  double total = 0;
  for (int tone = 0; tone < tones; tone++) {
    double gain = std::log(impedance(tubes, count, 0, 0.5 * (tone + 1)).square()) / 2;
    total += (gain - measured[tone]) * (gain - measured[tone]);
  }
  return total;
}

int count, tones;
double *tubes, *d_tubes, *measured;

}  // namespace

void setup(const int *size) {
  count = size[0], tones = size[1], measured = uniform(tones, 0, 1);
  tubes = uniform(2 * count, 0.9, 1.1), d_tubes = gradient_for(tubes, 2 * count);
  for (int k = 0; k < count; k++) tubes[2 * k] /= std::cbrt(k + 1), tubes[2 * k + 1] *= 3 / std::cbrt(k + 1);
}

double primal() { return misfit(reinterpret_cast<Tube *>(tubes), count, tones, measured); }

void derivative() {
  __enzyme_autodiff((void *)misfit, enzyme_dup, tubes, d_tubes, count, tones, enzyme_const, measured);
}
