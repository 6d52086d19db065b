#include "check.h"
extern int enzyme_width, enzyme_dupv, enzyme_dupnoneedv, enzyme_byref, enzyme_interleave, enzyme_const_return;
extern int enzyme_active_return, enzyme_dup_return, enzyme_runtime_activity, enzyme_strong_zero, enzyme_noret;
typedef struct { double a, b; } Two;
typedef struct { double a, b, c; } Three;
typedef struct { double a, b, c, d; } Four;
typedef struct { Three primal, tangent; } Threes;
typedef struct { float a, b; } Floats;
typedef struct { float a, b, c; } ThreeFloats;
typedef struct { double x; int n; } Mixed;
Two __enzyme_autodiff2(void *, ...), __enzyme_fwddiff2(void *, ...);
Three __enzyme_autodiff3(void *, ...), __enzyme_fwddiff3(void *, ...);
Four area__enzyme_autodiff_(void *, ...);
Threes __enzyme_fwddiff6(void *, ...);
Floats __enzyme_autodiff_floats(void *, ...), __enzyme_fwddiff_floats(void *, float, float, int);
ThreeFloats __enzyme_autodiff_three_floats(void *, ...);
double __enzyme_autodiff_unprototyped();

double f(double x, double y) { return x * y * y; }
float cube(float x) { return x * x * x; }
float volume(float x, float y, float z) { return x * y * z; }
double dot(const double *x, const double *y) { return x[0] * y[0] + x[1] * y[1]; }
void scale(const double *x, double *y) { *y = x[0] * x[1]; }
double four(const double *a, double b, const double *c, const double *d) { return *a * b * *c * *d; }
double big(Three t) { return t.a * t.b * t.c; }
Two pair(double x) { return (Two){x * x, 3 * x}; }
Mixed mixed(double x) { return (Mixed){x * x, 4}; }
Three triple(double x) { return (Three){x, x * x, x * x * x}; }
double flagged(double x, _Bool twice, char n) { return (twice ? 2 : 1) * n * x; }
double root(double x, double y) { return sqrt(x) * y + x; }

int results(void) {
  int bad = EXPECT(__enzyme_autodiff_value(f, 2.0, 3.0), 9) | EXPECT(__enzyme_autodiff_unprototyped(f, 2.0, 3.0), 9);
  bad |= EXPECT(__enzyme_autodiff2(f, 2.0, 3.0).b, 12);
  Three all = __enzyme_autodiff3(f, 2.0, 3.0, enzyme_primal_return);
  bad |= EXPECT(all.a, 18) | EXPECT(all.b, 9) | EXPECT(all.c, 12);
  Four wide = area__enzyme_autodiff_(f, 2.0, enzyme_width, 2, 3.0);
  bad |= EXPECT(wide.b, 9) | EXPECT(wide.c, 12);
  bad |= EXPECT(__enzyme_autodiff_floats(cube, enzyme_primal_return, 2.0f).b, 12);
  bad |= EXPECT(__enzyme_fwddiff_floats(cube, 2, 1, enzyme_primal_return).b, 12);
  bad |= EXPECT(__enzyme_autodiff_three_floats(volume, 2.0f, 3.0f, 5.0f).c, 6);
  bad |= EXPECT(__enzyme_autodiff_value(cube, 2.0f), 12);
  bad |= EXPECT(__enzyme_autodiff_value(pair, 2.0), 7) | EXPECT(__enzyme_autodiff_value(mixed, 2.0), 4);
  bad |= EXPECT(__enzyme_fwddiff2(pair, 2.0, 1.0).a, 4);
  bad |= EXPECT(__enzyme_autodiff_value(f, enzyme_const_return, 2.0, 3.0), 0);
  bad |= EXPECT(__enzyme_autodiff_value(f, enzyme_active_return, enzyme_noret, 2.0, 3.0), 9);
  bad |= EXPECT(__enzyme_fwddiff(f, enzyme_dup_return, 2.0, 1.0, enzyme_const, 3.0), 9);
  bad |= EXPECT(__enzyme_fwddiff(f, enzyme_const_return, enzyme_primal_return, 2.0, 1.0, 3.0, 1.0), 18);

  Three seeds = {1, 10, 100};
  bad |= EXPECT(__enzyme_autodiff_value(triple, &seeds, 2.0), 1241) | EXPECT(seeds.b, 0);
  seeds = (Three){0, 0, 1};
  bad |= EXPECT(__enzyme_autodiff3(triple, enzyme_width, 3, &seeds, &(Three){0}, &(Three){0, 1}, 2.0).c, 4);
  bad |= EXPECT(__enzyme_fwddiff3(triple, 2.0, 1.0).c, 12);
  Threes both = __enzyme_fwddiff6(triple, enzyme_primal_return, 2.0, 1.0);
  return bad | EXPECT(both.primal.c, 8) | EXPECT(both.tangent.b, 4);
}

int arguments(volatile int *stride) {
  double x[] = {2, 3}, y[] = {5, 7}, dx[2][2] = {{1, 0}, {0, 1}}, out, douts[2];
  __enzyme_fwddiff(scale, enzyme_width, 2, enzyme_dupv, *stride, x, dx, enzyme_dupnoneedv, 8, &out, douts);
  int bad = EXPECT(douts[0], 3) | EXPECT(douts[1], 2);

  double da = 0, dd = 0;
  __enzyme_autodiff(four, &x[0], enzyme_const, 3.0, &y[0], enzyme_dup, &y[1], enzyme_interleave, &da, &dd);
  bad |= EXPECT(da, 105) | EXPECT(dd, 30);
  bad |= EXPECT(__enzyme_autodiff_value(f, &enzyme_const, 2.0, enzyme_out, enzyme_byref, 8, &x[1]), 12);
  bad |= EXPECT(__enzyme_autodiff_value(f, enzyme_dup, 2.0, 0.0, 3.0), 12);
  bad |= EXPECT(__enzyme_autodiff_value(flagged, 1.0, 1, 3), 6);
  bad |= EXPECT(__enzyme_autodiff_value(root, enzyme_strong_zero, 0.0, enzyme_const, 0.0), 1);

  Three t = {2, 3, 5}, dt = {0};
  __enzyme_autodiff(big, t, &dt);
  __enzyme_autodiff(big, &t, &dt);
  bad |= EXPECT(dt.a, 30) | EXPECT(__enzyme_fwddiff(big, t, (Three){0, 1, 0}), 10);

  double gradient[2] = {0}, *volatile same = y;
  __enzyme_autodiff(dot, enzyme_runtime_activity, x, gradient, y, same);
  return bad | EXPECT(gradient[1], 7) | EXPECT(y[0], 5);
}

double square(double x) { return x * x; }
double sine(double x) { return sin(x); }
typedef double Unary(double);
Unary *pick(Unary *given) { return given; }
__attribute__((noinline)) double slope(Unary *g, double x) { return __enzyme_autodiff_value(g, x); }
double renamed(double) __attribute__((alias("square")));

int functions(volatile int *which) {
  Unary *slot = square;
  int marker = enzyme_const, bad = EXPECT(__enzyme_autodiff_value(slot, 3.0), 6);
  bad |= EXPECT(__enzyme_autodiff_value(f, marker, 2.0, 3.0), 12);
  bad |= EXPECT(__enzyme_autodiff_value(pick(sine), 0.0), 1) | EXPECT(__enzyme_autodiff_value(renamed, 3.0), 6);
  bad |= EXPECT(__enzyme_autodiff_value(*which ? sine : square, 0.0), 1);
  bad |= EXPECT(slope(square, 4), 8) | EXPECT(slope(sine, 1), cos(1));
  return bad | EXPECT(__enzyme_autodiff_value(exp, 1.0), exp(1));
}

int main(void) {
  int sixteen = 16;
  return results() | arguments(&sixteen) | functions(&sixteen);
}
