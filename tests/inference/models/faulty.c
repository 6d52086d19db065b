#include <enzyme/distributions.h>

extern const int fault;
extern const double y[];

void faulty(void) {
  SHAPE(y, 2);
  double x = sample_normal("x", 0, 1);
  if (fault == 1) sample_poisson("count", 3);
  if (fault == 2 && x > 2.5) sample_normal("extra", 0, 1);
  if (fault == 3) sample_normal(x > 0 ? "left" : "right", 0, 1);
  if (fault == 4) sample_normal("x", 0, 1);
  if (fault == 5) observe_exponential(AT("y", 1), y[1], exp(x));
  if (fault == 6 && x < 2.5) sample_normal("usual", 0, 1);
  if (fault == 7 && x > 2.5) *(volatile int *)8 = 0;
}
