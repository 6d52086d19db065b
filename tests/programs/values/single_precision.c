// Arithmetic and libm in float, mixed with double.
#define STEP 4e-3
#define TOLERANCE 1e-3
#include "../check.h"

double softmax_mean(const double *x, int n) {
  float weight[8], total = 0;
  for (int i = 0; i < n; i++) total += weight[i] = expf(sinf(x[i]));
  double mean = 0;
  for (int i = 0; i < n; i++) mean += weight[i] / total * x[i];
  return mean + sqrtf(total) * powf(weight[0], 0.3f);
}

int main(void) { return CHECK(softmax_mean, 0.3, -0.8, 1.1, 0.6, -0.2); }
