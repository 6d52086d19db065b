#include <enzyme/distributions.h>

extern const int T;
extern const double y[];

void volatility(void) {
  SHAPE(y, T);
  double mu = sample_normal("mu", 0, 5), phi = sample_uniform("phi", -1, 1);
  double sigma = sample_half_normal("sigma", 1), h[T];
  for (int t = 0; t < T; t++) h[t] = sigma * sample_normal(AT("shock", t), 0, 1);
  h[0] /= sqrt(1 - phi * phi);
  for (int t = 1; t < T; t++) h[t] += phi * h[t - 1];
  for (int t = 0; t < T; t++) observe_normal("y", y[t], 0, exp((mu + h[t]) / 2));
}
