// A rule runs for each direction, yet its function's writes happen once. The rules give ten times the
// true derivative, which shows that they are used.
#include <stdlib.h>
#include <string.h>

#include "check.h"

#define REGISTERED __attribute__((noinline))
typedef struct { double a, b; } Two;
extern int enzyme_width, enzyme_noret;
Two __enzyme_fwddiff_two(void *, ...), __enzyme_autodiff_two(void *, ...), __enzyme_fwdsplit(void *, ...);
void *__enzyme_augmentfwd(void *, ...);

// Advances a global.
static int turn = 1;
REGISTERED double scaled(double x) { return x * ++turn; }
Two scaled_forward(double x, double dx) { return (Two){scaled(x), 10 * dx * turn}; }
Two scaled_augmented(double x) { return (Two){turn + 1, scaled(x)}; }
double scaled_reverse(double x, double seed, double tape) { return 10 * seed * tape; }
Two scaled_tangent(double x, double dx, double tape) { return (Two){x * tape, 10 * dx * tape}; }
void *__enzyme_register_derivative_scaled[] = {scaled, scaled_forward};
void *__enzyme_register_gradient_scaled[] = {scaled, scaled_augmented, scaled_reverse};
void *__enzyme_register_splitderivative_scaled[] = {scaled, scaled_augmented, scaled_tangent};
double twice(double x) { return scaled(scaled(x)); }

// Is called with an output that overlaps its input.
REGISTERED void squares(const double *x, double *y, int n) {
  double *copy = memcpy(malloc(n * sizeof *x), x, n * sizeof *x);
  for (int i = 0; i < n; i++) y[i] = copy[i] * copy[i];
  free(copy);
}
void squares_forward(const double *x, const double *dx, double *y, double *dy, int n, int dn) {
  for (int i = n; i--;) dy[i] = 20 * x[i] * dx[i];
  squares(x, y, n);
}
void *__enzyme_register_derivative_squares[] = {squares, squares_forward};
void shift(double *x, int n) { squares(x, x + 1, n - 1); }

// Works in place, and keeps its tapes on a stack of its own.
static double stack[4];
static int depth;
REGISTERED void square(double *x) { *x *= *x; }
void square_augmented(double *x, double *dx) { stack[depth++] = *x, square(x); }
void square_reverse(double *x, double *dx) { *dx *= 20 * stack[--depth]; }
void *__enzyme_register_gradient_square[] = {square, square_augmented, square_reverse};
double fourth(double x) { return square(&x), square(&x), x; }

// With a constant input, the derivative of the body is what runs for each direction.
REGISTERED void add(const double *x, double *y) { *y += *x * *y; }
void add_forward(const double *x, const double *dx, double *y, double *dy) { abort(); }
void *__enzyme_register_derivative_add[] = {add, add_forward};
double grown(const double *rate, double y) { return add(rate, &y), y; }

enum { LONG = 3000 };
static double x[LONG], dx[2][LONG];

int main(void) {
  Two got = __enzyme_fwddiff_two(twice, enzyme_width, 2, 1.0, 1.0, 2.0);
  int bad = EXPECT(got.a, 600) | EXPECT(got.b, 1200) | EXPECT(turn, 3);
  got = __enzyme_autodiff_two(twice, enzyme_width, 2, 1.0);
  bad |= EXPECT(got.a, 2000) | EXPECT(got.b, 2000) | EXPECT(turn, 5);

  void *tape = __enzyme_augmentfwd(twice, enzyme_width, 2, enzyme_noret, 1.0);
  got = __enzyme_fwdsplit(twice, enzyme_width, 2, 1.0, 1.0, 2.0, tape);
  bad |= EXPECT(got.a, 4200) | EXPECT(got.b, 8400) | EXPECT(turn, 7);

  for (int i = 0; i < LONG; i++) x[i] = i, dx[0][i] = 1, dx[1][i] = 2;
  __enzyme_fwddiff(shift, enzyme_width, 2, x, dx[0], dx[1], LONG);
  bad |= EXPECT(x[4], 9) | EXPECT(dx[0][4], 60) | EXPECT(dx[1][4], 120) | EXPECT(x[2001], 4e6);

  got = __enzyme_autodiff_two(fourth, enzyme_width, 2, 2.0);
  bad |= EXPECT(got.a, 3200) | EXPECT(got.b, 3200) | EXPECT(depth, 0);

  double rate = 3;
  got = __enzyme_fwddiff_two(grown, enzyme_width, 2, enzyme_const, &rate, 5.0, 1.0, 2.0);
  return bad | EXPECT(got.a, 4) | EXPECT(got.b, 8);
}
