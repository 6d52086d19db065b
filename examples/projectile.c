/* How far a ball flies through air, and how that distance depends on the throw.
 *
 *   clang -O2 -S -emit-llvm projectile.c -o projectile.ll
 *   enzympy -enzyme projectile.ll -run
 */
#include <math.h>
#include <stdio.h>

void __enzyme_autodiff(void *, ...);

enum { SPEED, ANGLE, HEIGHT, DRAG, PARAMETERS };

/* The number of steps depends on the parameters: the loop runs until the ball lands. */
double distance(const double *p) {
  const double gravity = 9.81, dt = 1e-3;
  double x = 0, y = p[HEIGHT];
  double vx = p[SPEED] * cos(p[ANGLE]), vy = p[SPEED] * sin(p[ANGLE]);
  while (y > 0) {
    double friction = p[DRAG] * sqrt(vx * vx + vy * vy);
    vx -= dt * friction * vx;
    vy -= dt * (friction * vy + gravity);
    x += dt * vx;
    y += dt * vy;
  }
  return x - y * vx / vy; /* Back along the last step, to the ground. */
}

static double finite_difference(double *p, int i) {
  const double at = p[i], step = 1e-6 * at;
  p[i] = at + step;
  double above = distance(p);
  p[i] = at - step;
  double below = distance(p);
  p[i] = at;
  return (above - below) / (2 * step);
}

int main(void) {
  const char *names[] = {"speed", "angle", "height", "drag"};
  double p[PARAMETERS] = {30, 0.6, 1.8, 0.02}, gradient[PARAMETERS] = {0};

  __enzyme_autodiff((void *)distance, p, gradient);

  printf("distance = %.6f\n\n%-10s %14s %20s\n", distance(p), "parameter", "gradient", "finite difference");
  int disagreements = 0;
  for (int i = 0; i < PARAMETERS; i++) {
    double estimate = finite_difference(p, i);
    printf("%-10s %14.6f %20.6f\n", names[i], gradient[i], estimate);
    disagreements += !(fabs(gradient[i] - estimate) <= 1e-5 * fabs(estimate));
  }
  return disagreements;
}
