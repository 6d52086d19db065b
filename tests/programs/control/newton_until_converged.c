// Kepler's equation for several orbits: the inner trip count depends on active data.
#include "../check.h"

double anomalies(const double *x, int n) {
  double total = 0;
  for (int i = 1; i < n; i++) {
    double anomaly = x[i], step;
    do {
      step = (anomaly - x[0] * sin(anomaly) - x[i]) / (1 - x[0] * cos(anomaly));
      anomaly -= step;
    } while (fabs(step) > 1e-13);
    total += anomaly * i;
  }
  return total;
}

int main(void) { return CHECK(anomalies, 0.7, 0.3, 1.9, 3.0) | CHECK(anomalies, 0.05, 1.0); }
