// Black-Scholes prices of a book of calls, and their tangent for a shift of the volatilities.
#include <math.h>

#include "bench.h"

static double normal(double x) { return erfc(-x / sqrt(2)) / 2; }

static void prices(int n, const double *volatility, const double *strike, const double *expiry, double *price) {
  const double spot = 100, rate = 0.03;
  for (int i = 0; i < n; i++) {
    double spread = volatility[i] * sqrt(expiry[i]);
    double d = (log(spot / strike[i]) + rate * expiry[i]) / spread + spread / 2;
    price[i] = spot * normal(d) - strike[i] * exp(-rate * expiry[i]) * normal(d - spread);
  }
}

static int n;
static double *volatility, *shift, *strike, *expiry, *price, *vega;

void setup(const int *size) {
  n = size[0];
  volatility = uniform(n, 0.1, 0.5), shift = uniform(n, 0, 1), strike = uniform(n, 80, 120);
  expiry = uniform(n, 0.2, 2), price = zeros(n), vega = derivatives(n);
}

double primal(void) { return prices(n, volatility, strike, expiry, price), price[0]; }

void derivative(void) {
  __enzyme_fwddiff((void *)prices, n, enzyme_dup, volatility, shift, enzyme_const, strike, enzyme_const, expiry,
                   enzyme_dup, price, vega);
}
