// Each lane of a batch gives what a call of its own would.
// RUN: %clang -O0 -g -S -emit-llvm %s -o - | enzympy -enzyme -run
// RUN: %clang -O2 -S -emit-llvm %s -o - | enzympy -enzyme -run
// RUN: %clang -O1 -DUNEVEN -S -emit-llvm %s -o - | not enzympy -enzyme -run 2>&1 | FileCheck %s
// CHECK: in the batch of add_range: the lanes' addresses lead to different branches
#include "Inputs/expect.h"
#include <string.h>

extern int enzyme_width, enzyme_scalar, enzyme_vector, enzyme_buffer;
typedef struct { double lane[4]; } Four;
typedef struct { double a, b, c; } Triple;
typedef struct { Triple lane[2]; } TwoTriples;
Four __enzyme_batch(void *, ...);
TwoTriples __enzyme_batch_triples(void *, ...);
double __enzyme_batch_one(void *, ...);
void __enzyme_batch_void(void *, ...);

double series(double x, int terms) {
  double sum = 0;
  for (int k = 1; k <= terms; k++)
    sum = sum * x + sin(k * x) + sqrt(fabs(x));
  return sum;
}

double with_scratch(const double *x, int n, long shift) {
  double stack[50], *heap = malloc(n * sizeof *heap), sum = 0;
  for (int i = 0; i < n; i++)
    stack[i] = x[i] * x[i] + i;
  memcpy(heap, stack, n * sizeof *heap);
  memmove(heap + 1, heap, (n - 1) * sizeof *heap);
  for (int i = 0; i < n; i++)
    sum += i * heap[(i + shift) % n];
  free(heap);
  return sum;
}

double tree(double x, int depth) { return depth ? tree(x / 2, depth - 1) * cos(tree(x + 1, depth - 1)) : x; }
void scale(double *x, float k, int n) { while (n--) x[n] *= k; }
void scatter(double *out, int at, double x) { out[at] = x * x; }
Triple spin(Triple t, double k) { return (Triple){t.b * k, t.c, t.a}; }
double exponent(double x) { int e; return frexp(x, &e) + e; }
void add_range(double *x, double *end, double *y) { while (x != end) *y++ += *x++; }
void allocate(double **out) { *out = calloc(1, sizeof **out); }
double constant(double x, double k) { return k; }

int main(void) {
  double x[4] = {0.1, -0.2, 0.3, 9}, rows[4][5];
  for (int i = 0; i < 20; i++)
    rows[i / 5][i % 5] = 0.3 * i;
  Four y = __enzyme_batch(series, enzyme_width, 4, enzyme_vector, x[0], x[1], x[2], x[3], enzyme_scalar, 7);
  for (int i = 0; i < 4; i++)
    CLOSE(y.lane[i], series(x[i], 7));
  y = __enzyme_batch(with_scratch, enzyme_width, 4, enzyme_buffer, sizeof rows[0], rows, enzyme_scalar, 5, 0L, 1L, 2L, 3L);
  for (int i = 0; i < 4; i++)
    CLOSE(y.lane[i], with_scratch(rows[i], 5, i));
  y = __enzyme_batch(tree, x[0], x[1], x[2], x[3], enzyme_scalar, 3, enzyme_width, 4);
  for (int i = 0; i < 4; i++)
    CLOSE(y.lane[i], tree(x[i], 3));
  y = __enzyme_batch(exponent, enzyme_width, 4, x[0], x[1], x[2], x[3]);
  for (int i = 0; i < 4; i++)
    SAME(y.lane[i], exponent(x[i]));
  SAME(__enzyme_batch(constant, enzyme_width, 4, x[0], x[1], x[2], x[3], enzyme_scalar, 5.0).lane[3], 5);
  CLOSE(__enzyme_batch_one(series, 0.5, enzyme_scalar, 3), series(0.5, 3));

  __enzyme_batch_void(scale, enzyme_width, 2, rows[1], rows[3], 2.0f, 4.0f, enzyme_scalar, 5);
  CLOSE(rows[1][2], 0.3 * 7 * 2);
  CLOSE(rows[3][4], 0.3 * 19 * 4);
  __enzyme_batch_void(scatter, enzyme_width, 2, enzyme_scalar, x, 3, 0, 2.0, 5.0);
  SAME(x[3], 4);
  SAME(x[0], 25);
  double from[2][40] = {{[39] = 1}, {[39] = 2}}, to[2][40] = {{[39] = 10}, {[39] = 20}};
  __enzyme_batch_void(add_range, enzyme_width, 2, from[0], from[1], from[0] + 40, from[1] + 40, to[0], to[1]);
  SAME(to[0][39] * to[1][39], 11 * 22);
#ifdef UNEVEN
  __enzyme_batch_void(add_range, enzyme_width, 2, from[0], from[1], from[0] + 9, from[1] + 8, to[0], to[1]);
#endif
  double *first, *second;
  __enzyme_batch_void(allocate, enzyme_width, 2, &first, &second);
  SAME(first == second, 0);
  TwoTriples t = __enzyme_batch_triples(spin, enzyme_width, 2, (Triple){1, 2, 3}, (Triple){4, 5, 6}, 10.0, 100.0);
  SAME(t.lane[0].a, 20);
  SAME(t.lane[1].a, 500);
  SAME(t.lane[1].c, 4);
}
