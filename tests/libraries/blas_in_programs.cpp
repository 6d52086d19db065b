// BLAS as programs use it: in loops, in containers, on constant and on shared memory, and nested.
#include <cblas.h>

#include <complex>
#include <vector>

#include "check.h"

extern "C" {
void dgesv_(const int *, const int *, double *, const int *, int *, double *, const int *, int *);
void dposv_(const char *, const int *, const int *, double *, const int *, double *, const int *, int *);
void dpotrf_(const char *, const int *, double *, const int *, int *);
}

struct Matrix {
  int n;
  std::vector<double> cells;
  explicit Matrix(int n) : n(n), cells(n * n) {}
  __attribute__((noinline)) Matrix operator*(const Matrix &other) const {
    Matrix product(n);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, cells.data(), n, other.cells.data(), n,
                0, product.cells.data(), n);
    return product;
  }
};

// Each factor is freed before the reverse sweep needs it.
double powers(const double *x, int) {
  Matrix base(2), fixed(2);
  base.cells.assign(x, x + 4), fixed.cells = {1, 2, -1, 0.5};
  Matrix power = base;
  for (int i = 0; i < 3; i++) power = power * fixed * base;
  return cblas_dnrm2(4, power.cells.data(), 1);
}

// More steps than one batch of outer products holds, with two matrices that change between the rounds.
double recurrence(const double *x, int) {
  double weights[2][6], state[3] = {1, 0.5, -1}, hidden[2], total = 0;
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 12; i++) weights[i / 6][i % 6] = x[i % 6] * (0.3 + 0.1 * round) + 0.01 * i;
    for (int step = 0; step < 70; step++) {
      cblas_dgemv(CblasRowMajor, CblasNoTrans, 2, 3, 1, weights[step > 66], 3, state, 1, 0, hidden, 1);
      cblas_dgemv(CblasRowMajor, CblasTrans, 2, 3, x[0], weights[0], 3, hidden, 1, 0.5, state, 1);
      state[step % 3] += 0.3, total += sin(state[0]);
    }
  }
  return total;
}

// Large enough for several steps of the blocked factorisations.
double large_systems(const double *x, int) {
  const int n = 110, one = 1;
  std::vector<double> general(n * n), symmetric(n * n), b(n, x[2]);
  std::vector<int> pivots(n);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      general[i * n + j] = sin(x[0] * i * j / n + j) / 4 + 9 * (j == (i + 7) % n);
      symmetric[i * n + j] = exp(-x[1] * (i - j) * (i - j) / n) + (i == j);
    }
  int info;
  dgesv_(&n, &one, general.data(), &n, pivots.data(), b.data(), &n, &info);
  dposv_("U", &n, &one, symmetric.data(), &n, b.data(), &n, &info);
  double total = cblas_dasum(n, b.data(), 1);
  for (int i = 0; i < n; i++) total += log(general[i * n + i] * symmetric[i * n + i]);
  return total;
}

// The first attempts fail, and their results are not used.
double with_jitter(const double *x, int) {
  const int n = 2;
  for (double jitter = 0;; jitter += 1) {
    double a[4] = {x[0] + jitter, x[1], x[1], x[2] + jitter};
    int info;
    dpotrf_("L", &n, a, &n, &info);
    if (!info) return a[1] * a[3];
  }
}

double complex_form(const double *x, int) {
  using Complex = std::complex<double>;
  Complex a[4] = {{x[0], 1}, {2, x[1]}, {x[2], x[0]}, {0, 1}}, v[2] = {{x[1], x[2]}, {1, 2}}, w[2], sum;
  const Complex one = 1, zero = 0;
  for (int i = 0; i < 3; i++) {
    cblas_zgemv(CblasRowMajor, CblasConjTrans, 2, 2, &one, a, 2, v, 1, &zero, w, 1);
    cblas_zcopy(2, w, 1, v, 1);
  }
  cblas_zdotc_sub(2, v, 1, a, 2, &sum);
  return sum.real() + 2 * sum.imag();
}

static double workspace[9], *constant_scratch = workspace;

double through_scratch(const double *x, int) {
  cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, 2, 2, 1, x, 2, 0, constant_scratch, 3);
  int largest = cblas_idamax(2, constant_scratch, 1);
  return constant_scratch[largest] * cblas_ddot(2, constant_scratch, 4, x, 0);
}

double smooth(const double *x) {
  const int n = 2, one = 1;
  double a[4] = {x[0] + 3, x[1], x[2], 4}, b[2] = {x[1], 1}, c[4] = {1, x[0], 0, 2};
  int pivots[2], info;
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, 2, 2, 2, x[2], a, 2, a, 2, x[0], c, 2);
  dgesv_(&n, &one, c, &n, pivots, b, &n, &info);
  cblas_dgemv(CblasColMajor, CblasTrans, 2, 2, 1, c, 2, b, 1, 1, a, 2);
  return cblas_dnrm2(4, a, 1);
}

// With x[0] equal to one, the first derivative could skip a scaling that the second depends on.
double slope_of_smooth(const double *x, int) {
  double gradient[3] = {0};
  __enzyme_autodiff((void *)smooth, enzyme_dup, x, gradient);
  return gradient[0] + 2 * gradient[1] - gradient[2];
}

void square(const double *a, double *c) {
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, a, 2, a, 2, 0, c, 2);
}

extern int enzyme_width;
void *__enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);

// The input changes between the halves, and two seeds go at once.
static int check_split() {
  double a[4] = {1, 2, 3, 4}, c[4], da[2][4] = {}, dc[2][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}};
  void *tape = __enzyme_augmentfwd((void *)square, enzyme_width, 2, a, da[0], da[1], c, dc[0], dc[1]);
  a[0] = a[1] = a[2] = a[3] = 0;
  __enzyme_reverse((void *)square, enzyme_width, 2, a, da[0], da[1], c, dc[0], dc[1], tape);
  return EXPECT(da[0][0], 2) | EXPECT(da[0][1], 3) | EXPECT(da[1][1], 5) | EXPECT(da[1][3], 2) |
         EXPECT(dc[0][0], 0);
}

int main() {
  return CHECK(powers, 0.3, -0.7, 0.9, 0.4) | CHECK(recurrence, 0.6, -0.2, 0.5, 0.3, 0.8, -0.4) |
         CHECK(large_systems, 0.7, 1.3, 2.0) | CHECK(with_jitter, -1.5, 0.4, 0.3) |
         CHECK(complex_form, 0.3, -0.6, 0.8) | CHECK(through_scratch, 0.3, 1.1, -0.7, 0.2) |
         CHECK(slope_of_smooth, 1.0, 0.4, 0.7) | check_split();
}
