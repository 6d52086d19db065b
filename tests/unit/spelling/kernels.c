/* C from which LLVM 22's -O3 makes as much new syntax as it can. */
#include <complex.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))
enum { N = 203 };
struct point { double x, y; int tag : 3, rest : 13; long more[4]; };

static _Thread_local int calls;
static atomic_int hits;
double xs[N], ys[N];
int ks[N];
char bytes[256];
extern int absent(void) __attribute__((weak));

KEEP int order(int a, int b) { return (a > b) - (a < b); }
KEEP int unsigned_order(unsigned long a, unsigned long b) { return a < b ? -1 : a != b; }
KEEP double power_of_two(int n) { return exp2((double)n); }
KEEP int classify(double x) { return (isinf(x) || x == 0) + 2 * !!isnormal(x); }
KEEP struct point make_point(double x, int k) { return (struct point){x, 2 * x, k & 3, k, {k}}; }
KEEP void fill(struct point *p) { p->x = 1, p->y = 2; }
KEEP double complex turn(double complex z) { return cexp(z) * z; }
KEEP float narrow(double x, unsigned char k) { return (float)(x * (k >> 1)); }
KEEP __int128 widen(long a, long b) { return (__int128)a * b; }

KEEP void masked(double *restrict y, const double *restrict x, const int *restrict k, int n) {
  for (int i = 0; i < n; i++)
    if (k[i] > 3) y[i] += x[i] * 0.5;
}

KEEP void gather(double *restrict y, const double *restrict x, const int *restrict k, int n) {
  for (int i = 0; i < n; i++) y[2 * (i / 2)] += x[k[i]];
  for (int i = 0; i < n; i++) y[i] += x[k[i]] + 1;
}

KEEP void transcendental(double *restrict y, const double *restrict x, int n) {
  for (int i = 0; i < n; i++)
    y[i] = tan(x[i]) + tanh(x[i]) + atan2(x[i], 2) + asin(x[i] / 9) + sin(x[i]) / cos(x[i]) + pow(10, x[i]);
}

KEEP long rounded(const double *x, int n) {
  long sum = 0;
  for (int i = 0; i < n; i++) sum += lrint(x[i] * 9) + lround(x[i] * 7);
  return sum;
}

KEEP int first_match(char wanted) {
  for (int i = 0; i < 256; i++)
    if (bytes[i] == wanted) return i;
  return -1;
}

KEEP double sum_of(int n, ...) {
  va_list list, copy;
  va_start(list, n);
  va_copy(copy, list);
  double window[n], sum = 0;
  for (int i = 0; i < n; i++) window[i] = va_arg(copy, double);
  for (int i = 0; i < n; i++) {
    double scratch[i + 1];
    memcpy(scratch, window, sizeof scratch);
    sum += scratch[rand() % 1 + i];
  }
  va_end(copy);
  va_end(list);
  return sum;
}

KEEP const char *name_of(int k) {
  switch (k) {
  case 0: return "zext nneg i32 splat (i32 1)";
  case 1: return " captures(none) memory(read) range(i8 0, 1)";
  case 2: return "#dbg_value(ptr @llvm.lifetime.start.p0(";
  case 3: return "; \"quoted\" icmp ne (";
  default: return "other";
  }
}

KEEP double parts(double x) {
  int exponent;
  double whole, fraction = modf(x, &whole);
  return frexp(x, &exponent) + exponent + fraction * whole;
}

int main(int argc, char **argv) {
  int i = 0;
again:
  xs[i] = (i % 17) * 0.06 * argc, ks[i] = i * 7 % 11, bytes[i] = (char)i;
  if (__builtin_expect(++i < N, 1)) goto again;
  transcendental(ys, xs, N);
  masked(ys, xs, ks, N);
  gather(ys, xs, ks, N);
  double sum = 0;
  for (i = 0; i < N; i++) sum += ys[i], calls++, atomic_fetch_add(&hits, ks[i]);
  struct point p = make_point(sum, argc + 5);
  printf("%.6g %d %d %d %d\n", p.y, p.tag, p.rest, calls, atomic_load(&hits));
  fill(&p);
  for (i = -1; i < 4; i++) printf("%d %d %s\n", order(i, argc), unsigned_order(i, argc), name_of(i));
  printf("%g %d %d %g\n", power_of_two(argc + 3), classify(argc - 1), classify(argc), p.y);
  printf("%.6g %g %ld\n", cimag(turn(argc + 0.5 * I)), narrow(sum, 0), (long)(widen(argc + (1L << 62), 64) >> 64));
  printf("%ld %d %d %g\n", rounded(xs, N), first_match(argc + 76), first_match(-argc), sum_of(3, 1.0, 2.0, 4.0));
  printf("%g %d\n", parts(argc + 5.25), (absent != 0) + 2 * argc);
}
