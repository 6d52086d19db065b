/* A body in a plane, around a unit mass at the origin. This library knows nothing of derivatives. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  double position[2], velocity[2];
} Body;

void gravity(const double position[2], double acceleration[2]);
void advance(Body *body, double duration, int steps);

#ifdef __cplusplus
}
#endif
