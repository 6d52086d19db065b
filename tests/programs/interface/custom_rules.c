// Each rule gives ten times the true derivative, which shows that it was used.
#include "check.h"
#include <stdlib.h>
#define OPAQUE __attribute__((noinline))
extern int enzyme_width, enzyme_noret;
typedef struct { double a, b; } Two;
typedef struct { double a, b, c; } Three;
typedef struct { float a, b; } Floats;
Two __enzyme_autodiff_two(void *, ...), __enzyme_fwddiff_two(void *, ...);
Three __enzyme_autodiff_three(void *, ...);
void *__enzyme_augmentfwd(void *, ...);
double __enzyme_reverse(void *, ...), __enzyme_fwdsplit(void *, ...);

// A float parameter, with a tape on the heap. The augmented result comes back through memory.
OPAQUE double cube(double x) { return x * x * x; }
typedef struct { double *tape, primal, shadow; } CubeResult;
CubeResult cube_augmented(double x) {
  double *tape = malloc(sizeof *tape);
  *tape = 30 * x * x;
  return (CubeResult){tape, cube(x), 0};
}
double cube_reverse(double x, double seed, double *tape) {
  double slope = *tape;
  return free(tape), seed * slope;
}
Two cube_forward(double x, double dx) { return (Two){cube(x), 30 * x * x * dx}; }
void *__enzyme_register_gradient_cube[] = {cube, cube_augmented, cube_reverse};
struct { double (*f)(double); Two (*rule)(double, double); } __enzyme_register_derivative_cube = {cube, cube_forward};

double cubes(double x, int n) {
  double sum = 0;
  for (int i = 1; i <= n; i++) sum += cube(i * x) + cube(i);
  return sum;
}
double slope_of_cubes(double x) { return __enzyme_autodiff_value(cubes, x, 2); }

// No body, three floats and an integer, and no tape.
__attribute__((weak)) double blend(double x, double y, double z, int n);
double blend_augmented(double x, double y, double z, int n, int dn) { return n * x * y * z; }
Three blend_reverse(double x, double y, double z, int n, int dn, double seed) {
  return (Three){10 * seed * n * y * z, 10 * seed * n * x * z, 10 * seed * dn * x * y};
}
__attribute__((used)) static void *__enzyme_register_gradient_blend[] = {blend, blend_augmented, blend_reverse};
static double partly_active(double x, double z) { return blend(x, 3, z, 2); }

// Single precision, where the ABI returns a pair as a vector.
OPAQUE float half(float x) { return x / 2; }
Floats half_forward(float x, float dx) { return (Floats){half(x), 5 * dx}; }
void *__enzyme_register_derivative_half[] = {half, half_forward};
double halved(double x) { return half(x) * x; }

// Pointers. The reverse rule reads memory that the caller has reused by then.
OPAQUE void square(const double *x, double *y) { *y = *x * *x; }
void square_augmented(const double *x, double *dx, double *y, double *dy) { square(x, y); }
void square_reverse(const double *x, double *dx, double *y, double *dy) {
  if (x != dx) *dx += 20 * *x * *dy;
  *dy = 0;
}
void square_forward(const double *x, const double *dx, double *y, double *dy) { *dy = 20 * *x * *dx, square(x, y); }
void *__enzyme_register_gradient_square[] = {square, square_augmented, square_reverse};
void *__enzyme_register_derivative_square[] = {square, square_forward};

double squares(double x, int n) {
  double sum = 0, *in = malloc(sizeof *in), out;
  for (int i = 1; i <= n; i++) *in = i * x, square(in, &out), sum += out;
  return free(in), sum;
}
double times_square(double x, const double *c) {
  double out;
  return square(c, &out), x * out;
}
double kept;
double through_global(double x) {
  double out;
  return kept = 2 * x, square(&kept, &out), out;
}

// A pointer result, whose shadow comes from the rule.
OPAQUE double *second(double *p) { return p + 1; }
typedef struct { double *primal, *shadow; } Pointers;
Pointers second_both(double *p, double *dp) { return (Pointers){p + 1, dp + 2}; }
void second_reverse(double *p, double *dp) {}
void *__enzyme_register_gradient_second[] = {second, second_both, second_reverse};
void *__enzyme_register_derivative_second[] = {second, second_both};
double read_second(double *p) { return 3 * *second(p); }

// Split forward mode.
OPAQUE double inverse(double x) { return 1 / x; }
Two inverse_augmented(double x) { return (Two){-10 / (x * x), 1 / x}; }
Two inverse_tangent(double x, double dx, double tape) { return (Two){1 / x, tape * dx}; }
void *__enzyme_register_splitderivative_inverse[] = {inverse, inverse_augmented, inverse_tangent};
double twice_inverse(double x) { return inverse(x) * inverse(x + 2); }

int main(void) {
  int bad = EXPECT(__enzyme_autodiff_value(cubes, 2.0, 2), 30 * 4 * 9);
  bad |= EXPECT(__enzyme_fwddiff(cubes, 2.0, 1.0, 2), 30 * 4 * 9);
  bad |= EXPECT(__enzyme_autodiff_value(cube, 2.0), 120);
  bad |= EXPECT(__enzyme_autodiff_value(cubes, enzyme_primal_return, 2.0, 2), 81);
  bad |= EXPECT(__enzyme_fwddiff(slope_of_cubes, 2.0, 1.0), 60 * 2 * 9);
  bad |= EXPECT(__enzyme_autodiff_value(slope_of_cubes, 2.0), 60 * 2 * 9);
  bad |= EXPECT(__enzyme_fwddiff_two(cubes, enzyme_width, 2, 2.0, 1.0, 0.5, 2).b, 540);
  bad |= EXPECT(__enzyme_autodiff_two(cubes, enzyme_width, 2, 2.0, 2).b, 1080);
  bad |= EXPECT(__enzyme_reverse(cubes, 2.0, 2, 0.5, __enzyme_augmentfwd(cubes, enzyme_noret, 2.0, 2)), 540);

  Two both = __enzyme_autodiff_two(partly_active, 5.0, 7.0);
  bad |= EXPECT(both.a, 420) | EXPECT(both.b, 300);

  bad |= EXPECT(__enzyme_fwddiff(halved, 4.0, 1.0), 22);
  bad |= EXPECT(__enzyme_autodiff_value(halved, 4.0), 4);  // No reverse rule, so the body.

  double c = 3;
  bad |= EXPECT(__enzyme_autodiff_value(squares, 2.0, 3), 20 * 2 * 14);
  bad |= EXPECT(__enzyme_fwddiff(squares, 2.0, 1.0, 3), 20 * 2 * 14);
  bad |= EXPECT(__enzyme_fwddiff_two(squares, enzyme_width, 2, 2.0, 1.0, 2.0, 3).b, 40 * 2 * 14);
  bad |= EXPECT(__enzyme_autodiff_value(times_square, 2.0, enzyme_const, &c), 9) | EXPECT(c, 3);
  bad |= EXPECT(__enzyme_fwddiff(times_square, 2.0, 1.0, enzyme_const, &c), 9);
  bad |= EXPECT(__enzyme_autodiff_value(through_global, 1.5), 120);
  bad |= EXPECT(__enzyme_fwddiff(through_global, 1.5, 1.0), 120);

  double p[] = {1, 2, 3}, dp[] = {0, 0, 0};
  __enzyme_autodiff(read_second, p, dp);
  bad |= EXPECT(dp[1], 0) | EXPECT(dp[2], 3) | EXPECT(__enzyme_fwddiff(read_second, p, dp), 9);

  void *tape = __enzyme_augmentfwd(twice_inverse, enzyme_noret, 2.0);
  return bad | EXPECT(__enzyme_fwdsplit(twice_inverse, 2.0, 1.0, tape), -10. / 16 - 10. / 32);
}
