// Did coaching raise test scores? Eight schools each measured an effect y, with the standard error sigma.
// The data are from Rubin (1981), "Estimation in parallel randomized experiments".
#include <enzyme/distributions.h>

extern const int J;
extern const double y[], sigma[];

void schools(void) {
  SHAPE(y, J), SHAPE(sigma, J);
  double mu = sample_normal("mu", 0, 5);
  double tau = sample_half_cauchy("tau", 5);
  for (int j = 0; j < J; j++) {
    double theta = mu + tau * sample_normal(AT("eta", j), 0, 1);
    RECORD(AT("theta", j), theta);
    observe_normal(AT("y", j), y[j], theta, sigma[j]);
  }
}
