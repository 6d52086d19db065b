// Functions of each shape that Python can call.
#include <assert.h>
#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

double energy(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i + 1 < n; i++) sum += 100 * pow(x[i + 1] - x[i] * x[i], 2) + pow(1 - x[i], 2);
  return sum;
}

double weighted(double scale, const double *x, const double *weights, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += weights[i] * sin(scale * x[i]);
  return sum;
}

float gather(const float *x, const int *indices, int n, float power) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += powf(x[indices[i]], power);
  return sum;
}

void layer(const double *matrix, const double *x, double *y, int rows, int columns) {
  for (int i = 0; i < rows; i++) {
    y[i] = 0;
    for (int j = 0; j < columns; j++) y[i] += matrix[i * columns + j] * x[j];
    y[i] = tanh(y[i]);
  }
}

void square_in_place(double *x, int n, double factor) {
  for (int i = 0; i < n; i++) x[i] *= factor * x[i];
}

int polar(double x, double y, double *radius, double *angle) {
  *radius = hypot(x, y), *angle = atan2(y, x);
  return 7;
}

double through_scratch(const double *x, double *scratch, int n) {
  for (int i = 0; i < n; i++) scratch[i] = exp(x[i]);
  double sum = 0;
  for (int i = 0; i < n; i++) sum += scratch[i] * scratch[n - 1 - i];
  return sum;
}

void copy(const void *from, void *to, size_t bytes) { memcpy(to, from, bytes); }

struct pair { double sum, product; };
struct pair combine(double a, double b) { return (struct pair){a + b, a * b}; }

struct triple { double a, b, c; };
struct triple powers(double x) { return (struct triple){x, x * x, x * x * x}; }

struct spring { int power; double stiffness; };
double springs(const struct spring *springs, int n, double x) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += springs[i].stiffness * pow(x, springs[i].power);
  return sum;
}

double optional(const double *x, const double *shift) { return x[0] * (x[1] + (shift ? *shift : 0)); }

double nested(double **rows) { return rows[0][0]; }

static double gain = 1;
static double (*shape)(double);
static double cube(double x) { return x * x * x; }
void configure(double value) { gain = value, shape = cube; }
double configured(double x) { return gain * shape(x); }

static double work[16], spare[16];
double through_globals(const double *x, int n, int steps) {
  double *from = work, *to = spare;
  for (int i = 0; i < n; i++) from[i] = x[i];
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < n; i++) to[i] = from[i] * from[i];
    double *old = from;
    from = to, to = old;
  }
  return from[0];
}

void noisy(const double *x, double *y, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i] * rand();
}

double checked(double x) {
  assert(x > 0);
  if (x > 100) exit(3);
  return log(x);
}

double elsewhere(double);
double unknown(double x) { return 2 * elsewhere(x); }

double __enzyme_autodiff(void *, ...);
double __enzyme_ignore_derivatives(double);
static double quartic(double x) { return x * x * x * x; }
double slope(double x) { return __enzyme_autodiff((void *)quartic, x) * __enzyme_ignore_derivatives(x); }

double until_zero(const double *x, int n, int extra) {
  double sum = extra ? x[7] : 0;
  for (int i = 0; i < n && x[i] != 0; i++) sum += x[i];
  return sum;
}

double magnitude(const char *how, const double complex *z, size_t n) {
  double sum = 0;
  for (size_t i = 0; i < n; i++) sum += creal(z[i]) * creal(z[i]) + cimag(z[i]) * cimag(z[i]);
  return strcmp(how, "squared") ? sqrt(sum) : sum;
}

double laplacian(const double *u, int n, int m) {
  double sum = 0;
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < m - 1; j++)
      sum += u[(i - 1) * m + j] + u[(i + 1) * m + j] + u[i * m + j - 1] + u[i * m + j + 1] - 4 * u[i * m + j];
  return sum;
}

// Gives up after some seconds, unless another thread answers.
double handshake(volatile int *flags, double x) {
  flags[0] = 1;
  for (long spins = 0; spins < 20000000000; spins++)
    if (flags[1]) return x * x;
  return 0;
}
