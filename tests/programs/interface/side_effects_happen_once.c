// Counting, logging and drawing random numbers inside a summing loop are not repeated or dropped.
#include <stdlib.h>
#include <string.h>

#include "../check.h"

int calls;
char trail[64];

double noisy(const double *x) {
  double sum = 0;
  for (int i = 0; i < 5; i++) {
    sprintf(trail + strlen(trail), "%d,", calls++);
    sum += sin(*x * (rand() % 7 + 1));
  }
  return sum;
}

int main(void) {
  double x = 0.4, dx = 0, one = 1, want[2] = {0};
  srand(1);
  __enzyme_autodiff((void *)noisy, enzyme_dup, &x, &dx);
  double slope = __enzyme_fwddiff((void *)noisy, enzyme_dup, &x, &one);
  int next_draw = rand();
  srand(1);
  for (int i = 0; i < 10; i++) {
    int k = rand() % 7 + 1;
    want[i / 5] += k * cos(x * k);
  }
  return EXPECT(dx, want[0]) | EXPECT(slope, want[1]) | EXPECT(calls, 10) |
         EXPECT(strcmp(trail, "0,1,2,3,4,5,6,7,8,9,"), 0) | EXPECT(next_draw == rand(), 1);
}
