// Monte Carlo price of a softened knock-out call under stochastic volatility, and three of its Greeks.
#include <math.h>

#include "bench.h"

enum { SPOT, VARIANCE, CORRELATION, GREEKS };

static double price(const double *market, int paths, int dates, const double *noise) {
  const double rate = 0.02, reversion = 1.5, level = 0.04, wobble = 0.3, strike = 0.95, barrier = 1.4;
  double dt = 1.0 / dates, rho = market[CORRELATION], sum = 0;
  for (int path = 0; path < paths; path++) {
    double spot = market[SPOT], variance = market[VARIANCE], alive = 1;
    for (int date = 0; date < dates; date++) {
      const double *z = noise + 2 * (path * dates + date);
      double spread = sqrt(variance * dt), shock = rho * z[0] + sqrt(1 - rho * rho) * z[1];
      spot *= exp((rate - variance / 2) * dt + spread * z[0]);
      variance += reversion * (level - variance) * dt + wobble * spread * shock;
      variance = (variance + sqrt(variance * variance + 1e-5)) / 2;
      alive /= 1 + exp(40 * (spot - barrier));
    }
    sum += alive * fmax(spot - strike, 0);
  }
  return exp(-rate) * sum / paths;
}

static double market[GREEKS] = {1, 0.05, -0.6}, *greeks, *noise;
static int paths, dates;

void setup(const int *size) {
  paths = size[0], dates = size[1];
  greeks = gradient_for(market, GREEKS), noise = uniform(2 * paths * dates, -sqrt(3), sqrt(3));
}

double primal(void) { return price(market, paths, dates, noise); }

void derivative(void) {
  for (int k = 0; k < GREEKS; k++) {
    double bump[GREEKS] = {0};
    bump[k] = 1;
    greeks[k] = __enzyme_fwddiff_scalar((void *)price, enzyme_dup, market, bump, paths, dates,
                                        enzyme_const, noise);
  }
}
