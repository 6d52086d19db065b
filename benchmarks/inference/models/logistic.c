#include <enzyme/distributions.h>

extern const int N, K, y[];
extern const double x[];

void logistic(void) {
  SHAPE(x, N, K), SHAPE(y, N);
  double alpha = sample_normal("alpha", 0, 5), beta[K];
  for (int k = 0; k < K; k++) beta[k] = sample_normal(AT("beta", k), 0, 1);
  for (int i = 0; i < N; i++) {
    double logit = alpha;
    for (int k = 0; k < K; k++) logit += x[i * K + k] * beta[k];
    observe_bernoulli_logit("y", y[i], logit);
  }
}
