// Monte Carlo price of an Asian call under a local volatility table, with draws from <random>.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "bench.h"

namespace {

constexpr int KNOTS = 12;

double interpolate(const double *row, double log_spot) {
  double position = std::clamp((log_spot + 1.03) / 2 * (KNOTS - 1), 0.0, KNOTS - 1.001);
  int knot = static_cast<int>(position);
  double fraction = position - knot;
  return (1 - fraction) * row[knot] + fraction * row[knot + 1];
}

double price(int paths, int dates, const double *surface) {
  const double rate = 0.03, strike = 1, dt = 1.0 / dates;
  std::mt19937 engine(2024);
  std::normal_distribution<double> normal;
  std::vector<double> fixings(dates);
  double payoff = 0;
  for (int path = 0; path < paths; ++path) {
    double log_spot = 0;
    for (int date = 0; date < dates; ++date) {
      double sigma = interpolate(surface + date * KNOTS, log_spot);
      log_spot += (rate - sigma * sigma / 2) * dt + sigma * std::sqrt(dt) * normal(engine);
      fixings[date] = std::exp(log_spot);
    }
    double average = std::accumulate(fixings.begin(), fixings.end(), 0.0) / dates;
    payoff += std::max(average - strike, 0.0);
  }
  return std::exp(-rate) * payoff / paths;
}

int paths, dates;
double *surface, *vega;

}  // namespace

void setup(const int *size) {
  paths = size[0], dates = size[1];
  surface = uniform(dates * KNOTS, 0.2, 0.26), vega = gradient_for(surface, dates * KNOTS);
}

double primal() { return price(paths, dates, surface); }

void derivative() { __enzyme_autodiff((void *)price, paths, dates, enzyme_dup, surface, vega); }
