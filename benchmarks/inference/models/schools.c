#include <enzyme/distributions.h>

extern const int J;
extern const double y[], sigma[];

void schools(void) {
  SHAPE(y, J), SHAPE(sigma, J);
  double mu = sample_normal("mu", 0, 5), tau = sample_half_cauchy("tau", 5);
  for (int j = 0; j < J; j++)
    observe_normal("y", y[j], mu + tau * sample_normal(AT("eta", j), 0, 1), sigma[j]);
}
