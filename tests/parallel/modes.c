// Split mode, vector mode, second derivatives and BLAS with parallel regions, and arrays that are long
// enough for the threads to run at the same time.
#include "openmp.h"

void *__enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);
extern int enzyme_tape, enzyme_nofree;

enum { LONG = 20000 };

// Near neighbours, a small table that all threads read, and far elements in no order.
static void mix(const float *x, const int *far, float *y, int n) {
#pragma omp parallel for
  for (int i = 1; i < n - 1; i++) {
    y[i] = x[i - 1] * x[i + 1] + x[i % 8];
    if (i % 4 == 0) y[i] += x[far[i]];
  }
}

// All values are small whole numbers, so sums are exact in any order.
static int is_wrong(const char *what, const float *x, const int *far, const float *dx, float seed) {
  static float want[LONG];
  memset(want, 0, sizeof want);
  for (int i = 1; i < LONG - 1; i++) {
    want[i - 1] += seed * x[i + 1], want[i + 1] += seed * x[i - 1], want[i % 8] += seed;
    if (i % 4 == 0) want[far[i]] += seed;
  }
  for (int i = 0; i < LONG; i++)
    if (differs("mix", what, i, dx[i], want[i], 0)) return 1;
  return 0;
}

static float x[LONG], y[LONG], dx[2][LONG], dy[2][LONG];
static int far[LONG];

static void seed(void) {
  memset(dx, 0, sizeof dx);
  for (int i = 0; i < LONG; i++) dy[0][i] = 1, dy[1][i] = 2;
}

static int long_arrays(void) {
  for (int i = 0; i < LONG; i++) x[i] = i % 7, far[i] = i * 7919 % LONG;
  for (int round = 0; round < 30; round++) {
    omp_set_num_threads(2 + round % 7);
    seed();
    __enzyme_autodiff(mix, enzyme_width, 2, x, dx[0], dx[1], enzyme_const, far, y, dy[0], dy[1], (int)LONG);
    if (is_wrong("first direction", x, far, dx[0], 1) || is_wrong("second direction", x, far, dx[1], 2)) return 1;
    void *tape = __enzyme_augmentfwd(mix, x, dx[0], enzyme_const, far, y, dy[0], (int)LONG);
    omp_set_num_threads(3);  // The reverse keeps the team that it had.
    seed();
    __enzyme_reverse(mix, enzyme_nofree, x, dx[0], enzyme_const, far, y, dy[0], (int)LONG, tape);
    if (is_wrong("split", x, far, dx[0], 1)) return 1;
    seed();
    __enzyme_reverse(mix, x, dx[0], enzyme_const, far, y, dy[0], (int)LONG, tape);
    if (is_wrong("split again", x, far, dx[0], 1)) return 1;
  }
  return 0;
}

static double energy(double *x, int n) {
  double sum = 0, scale = x[0] * x[1];
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 4)
  for (int i = 1; i < n; i++) sum += sin(scale * x[i] * x[i - 1]);
  return sum;
}

CASE(forward_inside) {
  double direction[N];
  for (int i = 0; i < n; i++) direction[i] = cos(2 * i);
  return __enzyme_fwddiff(energy, x, direction, n);
}

static void gradient_of_energy(double *x, double *dx, int n) { __enzyme_autodiff(energy, x, dx, n); }

// A column of the Hessian by forward mode over reverse mode, against differences of the gradient.
static int forward_outside(void) {
  double x[N], up[N] = {0}, down[N] = {0};
  point(x)[1] += 1e-6, gradient_of_energy(x, up, N);
  point(x)[1] -= 1e-6, gradient_of_energy(x, down, N);
  for (int threads = 1; threads <= 8; threads++) {
    double unit[N] = {0, 1}, gradient[N] = {0}, column[N] = {0};
    omp_set_num_threads(threads);
    __enzyme_fwddiff(gradient_of_energy, point(x), unit, gradient, column, (int)N);
    for (int i = 0; i < N; i++)
      if (differs("energy", "second derivative", i, column[i], (up[i] - down[i]) / 2e-6, 1e-6)) return 1;
  }
  return 0;
}

CASE(reverse_inside) {
  double gradient[N] = {0};
  gradient_of_energy(x, gradient, n);
  return gradient[1] * gradient[40];
}

static double through(double *x, double *scratch, int n) {
  double sum = 0;
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < n; i++) scratch[i] = x[i] * x[i];
#pragma omp for reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += scratch[i] * scratch[(i + 7) % n];
  }
  return sum;
}

CASE(constant_scratch_inside) {
  double gradient[N] = {0}, scratch[N];
  __enzyme_autodiff(through, x, gradient, enzyme_const, scratch, n);
  return gradient[2] * gradient[30];
}

CASE(inside_a_region) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) {
    extern double bump(double);
    sum += __enzyme_fwddiff(bump, x[i] * x[0], 1.0);
  }
  return sum;
}

double bump(double x) { return exp(-x * x); }

double cblas_ddot(int, const double *, int, const double *, int);

CASE(blas) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n - 16; i++) sum += sin(cblas_ddot(16, x, 1, x + i, 1)) * x[i];
  return sum;
}

int main(void) {
  return long_arrays() | CHECK(forward_inside) | forward_outside() | CHECK(reverse_inside) |
         CHECK(constant_scratch_inside) | CHECK(inside_a_region) | CHECK(blas);
}
