// An American put on a binomial tree, and its sensitivities to spot, strike, rate and volatility.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static double american_put(int levels, const double *market) {
  double spot = market[0], strike = market[1], rate = market[2], volatility = market[3], dt = 1.0 / levels;
  double up = exp(volatility * sqrt(dt)), discount = exp(-rate * dt);
  double p = (1 / discount - 1 / up) / (up - 1 / up);
  double *price = malloc((levels + 1) * sizeof(double)), *value = malloc((levels + 1) * sizeof(double));
  for (int i = 0; i <= levels; i++) {
    price[i] = spot * pow(up, 2 * i - levels);
    value[i] = fmax(strike - price[i], 0);
  }
  for (int level = levels - 1; level >= 0; level--)
    for (int i = 0; i <= level; i++) {
      price[i] *= up;
      value[i] = fmax(discount * (p * value[i + 1] + (1 - p) * value[i]), strike - price[i]);
    }
  double result = value[0];
  free(price), free(value);
  return result;
}

static int levels;
static double market[] = {100, 105, 0.05, 0.3}, *d_market;

void setup(const int *size) { levels = size[0], d_market = gradient_for(market, 4); }

double primal(void) { return american_put(levels, market); }

void derivative(void) { __enzyme_autodiff((void *)american_put, levels, enzyme_dup, market, d_market); }
