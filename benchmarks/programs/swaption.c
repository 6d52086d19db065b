// Monte Carlo price of a swaption in a market model of forward rates, by the curve's level and volatility.
#include <math.h>

#include "bench.h"

static double price(const double *curve, int rates, int paths, const double *noise, double *forward) {
  const double tenor = 0.25, strike = 0.04;
  const int expiry = rates / 2;
  double sum = 0;
  for (int path = 0; path < paths; path++) {
    for (int i = 0; i < rates; i++) forward[i] = curve[0] + 0.0002 * i;
    double account = 1;
    for (int date = 0; date < expiry; date++) {
      double shock = sqrt(tenor) * noise[path * expiry + date], drift = 0;
      account *= 1 + tenor * forward[date];
      for (int i = date + 1; i < rates; i++) {
        double sigma = curve[1] * (0.6 + 1 / (2 + tenor * (i - date)));
        drift += sigma * tenor * forward[i] / (1 + tenor * forward[i]);
        forward[i] *= exp(sigma * (tenor * (drift - sigma / 2) + shock));
      }
    }
    double bond = 1, swap = 0;
    for (int i = expiry; i < rates; i++) {
      bond /= 1 + tenor * forward[i];
      swap += tenor * bond * (forward[i] - strike);
    }
    if (swap > 0) sum += swap / account;
  }
  return sum / paths;
}

static double curve[2] = {0.04, 0.2}, *risk, *noise, *forward, *d_forward;
static int rates, paths;

void setup(const int *size) {
  rates = size[0], paths = size[1];
  risk = gradient_for(curve, 2), noise = uniform(paths * (rates / 2), -sqrt(3), sqrt(3));
  forward = zeros(rates), d_forward = zeros(rates);
}

double primal(void) { return price(curve, rates, paths, noise, forward); }

void derivative(void) {
  for (int k = 0; k < 2; k++) {
    double bump[2] = {k == 0, k == 1};
    risk[k] = __enzyme_fwddiff_scalar((void *)price, enzyme_dup, curve, bump, rates, paths,
                                      enzyme_const, noise, enzyme_dup, forward, d_forward);
  }
}
