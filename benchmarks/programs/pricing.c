// Monte Carlo price of an Asian call under a volatility curve; the gradient holds its Greeks.
#include <math.h>
#include <stdint.h>

#include "bench.h"

static double next_uniform(uint64_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 7;
  *state ^= *state << 17;
  return ((*state >> 11) + 0.5) * 0x1p-53;
}

static double next_normal(uint64_t *state) {
  double radius = sqrt(-2 * log(next_uniform(state)));
  return radius * cos(2 * M_PI * next_uniform(state));
}

static double price(int paths, int dates, const double *market, const double *volatility) {
  double spot = market[0], strike = market[1], rate = market[2], dt = 1.0 / dates, payoff = 0;
  uint64_t state = 88172645463325252u;
  for (int path = 0; path < paths; path++) {
    double level = spot, average = 0;
    for (int t = 0; t < dates; t++) {
      double sigma = volatility[t];
      level *= exp((rate - sigma * sigma / 2) * dt + sigma * sqrt(dt) * next_normal(&state));
      average += level / dates;
    }
    if (average > strike) payoff += average - strike;
  }
  return exp(-rate) * payoff / paths;
}

static int paths, dates;
static double market[] = {100, 98, 0.03}, *d_market, *volatility, *d_volatility;

void setup(const int *size) {
  paths = size[0], dates = size[1];
  d_market = gradient_for(market, 3);
  volatility = uniform(dates, 0.15, 0.3), d_volatility = gradient_for(volatility, dates);
}

double primal(void) { return price(paths, dates, market, volatility); }

void derivative(void) {
  __enzyme_autodiff((void *)price, paths, dates, enzyme_dup, market, d_market, enzyme_dup, volatility,
                    d_volatility);
}
