// The function never shows that its bytes are doubles; the caller of its caller does.
#include <string.h>

#include "../check.h"

void shift(void *data, long bytes) { memmove(data, (char *)data + 16, bytes); }

__attribute__((noinline)) void pull_back(void *data, void *seeds, long bytes) {
  __enzyme_autodiff((void *)shift, data, seeds, bytes);
}

int main(void) {
  double x[4] = {1, 2, 3, 4}, seeds[4] = {0.5, 0.25, 3, 5};
  volatile long bytes = 2 * sizeof(double);
  pull_back(x, seeds, bytes);
  return EXPECT(seeds[0], 0) | EXPECT(seeds[1], 0) | EXPECT(seeds[2], 3.5) | EXPECT(seeds[3], 5.25);
}
