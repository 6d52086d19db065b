// A stack array whose length changes with each trip of the loop that declares it.
#include "../check.h"

double windows(const double *x, int n) {
  double total = 0;
  for (int width = 1; width <= n; width++) {
    double running[width];
    running[0] = x[0] + total;
    for (int i = 1; i < width; i++) running[i] = sin(running[i - 1]) * x[i];
    for (int i = 0; i < width; i++) total += running[i] * running[width - 1 - i] / n;
  }
  return total;
}

int main(void) { return CHECK(windows, 0.3, -0.8, 1.1, 0.6); }
