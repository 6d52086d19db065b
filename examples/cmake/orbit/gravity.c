#include <math.h>

#include "orbit.h"

void gravity(const double position[2], double acceleration[2]) {
  double distance = hypot(position[0], position[1]);
  for (int i = 0; i < 2; i++) acceleration[i] = -position[i] / (distance * distance * distance);
}
