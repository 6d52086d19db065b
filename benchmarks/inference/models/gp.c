#include <enzyme/distributions.h>

extern const int N;
extern const double x[], y[];

void gp(void) {
  SHAPE(x, N), SHAPE(y, N);
  double rho = sample_gamma("rho", 4, 4), alpha = sample_half_normal("alpha", 2);
  double sigma = sample_half_normal("sigma", 1), mean[N], covariance[N * N];
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < i; j++)
      covariance[i * N + j] = alpha * alpha * exp((x[i] - x[j]) * (x[i] - x[j]) * (-0.5 / (rho * rho)));
    covariance[i * N + i] = alpha * alpha + sigma * sigma;
    mean[i] = 0;
  }
  observe_multi_normal("y", y, N, mean, covariance);
}
