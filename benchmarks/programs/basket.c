// Monte Carlo greeks of a basket call under one-factor correlation, with xorshift and Box-Muller draws.
#include <math.h>
#include <stdint.h>

#include "bench.h"

enum { ASSETS = 8 };

typedef struct {
  double spot, volatility, loading;
} Asset;

static double draw(uint64_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 7;
  *state ^= *state << 17;
  return ((*state >> 11) + 0.5) / 9007199254740992.0;
}

static double gaussian(uint64_t *state) {
  double radius = sqrt(-2 * log(draw(state)));
  return radius * cos(2 * M_PI * draw(state));
}

static double price(const Asset *assets, int paths, int dates) {
  const double rate = 0.02, strike = 1, dt = 1.0 / dates;
  uint64_t state = 88172645463325252u;
  double total = 0;
  for (int path = 0; path < paths; path++) {
    double s[ASSETS], mean = 0;
    for (int a = 0; a < ASSETS; a++) s[a] = assets[a].spot;
    for (int date = 0; date < dates; date++) {
      double market = gaussian(&state);
      for (int a = 0; a < ASSETS; a++) {
        double beta = assets[a].loading, sigma = assets[a].volatility;
        double z = beta * market + sqrt(1 - beta * beta) * gaussian(&state);
        s[a] *= exp((rate - 0.5 * sigma * sigma) * dt + sigma * sqrt(dt) * z);
      }
    }
    for (int a = 0; a < ASSETS; a++) mean += s[a] / ASSETS;
    total += fmax(mean - strike, 0);
  }
  return exp(-rate) * total / paths;
}

static Asset assets[ASSETS];
static int paths, dates;
static double *greeks;

void setup(const int *size) {
  paths = size[0], dates = size[1];
  for (int a = 0; a < ASSETS; a++) assets[a] = (Asset){0.9 + 0.03 * a, 0.15 + 0.02 * a, 0.7 - 0.04 * a};
  greeks = gradient_for(&assets[0].spot, 3 * ASSETS);
}

double primal(void) { return price(assets, paths, dates); }

void derivative(void) { __enzyme_autodiff((void *)price, enzyme_dup, assets, greeks, paths, dates); }
