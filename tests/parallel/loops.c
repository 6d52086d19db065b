// Loops, schedules, reductions and the clauses that make variables private.
#include "openmp.h"

CASE(stencil) {
  double *u = malloc(n * sizeof *u), *next = calloc(n, sizeof *u), rate = 0.1 * x[3], sum = 0;
  memcpy(u, x, n * sizeof *u);
  for (int step = 0; step < 3; step++) {
#pragma omp parallel for
    for (int i = 1; i < n - 1; i++) next[i] = u[i] + rate * x[i] * (u[i - 1] - 2 * u[i] * u[i] + u[i + 1]);
    double *old = u;
    u = next, next = old;
  }
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += u[i] * u[i];
  free(u), free(next);
  return sum;
}

// Most rows are one thread's alone.
CASE(plate) {
  enum { ROWS = 40, COLUMNS = 21 };
  double(*u)[COLUMNS] = calloc(ROWS, sizeof *u), (*next)[COLUMNS] = calloc(ROWS, sizeof *u), sum = 0;
  for (int at = 0; at < ROWS * COLUMNS; at++) u[at / COLUMNS][at % COLUMNS] = x[at % n];
  for (int step = 0; step < 2; step++) {
#pragma omp parallel for
    for (int i = 1; i < ROWS - 1; i++)
      for (int j = 1; j < n / 3; j++) next[i][j] = 0.3 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] * u[i][j + 1]);
    double(*old)[COLUMNS] = u;
    u = next, next = old;
  }
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) sum += u[i][j] * u[i][j];
  free(u), free(next);
  return sum;
}

// A write that is undone must wait for the threads that still read what it replaced.
CASE(bodies) {
  double *place = memcpy(malloc(n * sizeof *x), x, n * sizeof *x), *speed = calloc(n, sizeof *x), sum = 0;
#pragma omp parallel
  for (int step = 0; step < n / 30; step++) {
    double first = place[0] * place[n - 1];
#pragma omp for
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) speed[i] += 0.01 * place[i] * place[j] * place[j];
#pragma omp for
    for (int i = 0; i < n; i++) place[i] = 0.9 * place[i] + 0.1 * speed[i] * first;
  }
  for (int i = 0; i < n; i++) sum += place[i] * place[i];
  free(place), free(speed);
  return sum;
}

// The caller sees the writes, so those that are undone must be redone, in the right order.
CASE(bodies_in_place) {
  double speed[N] = {0};
  for (int call = 0; call < n / 30; call++)
#pragma omp parallel
    for (int step = 0; step < n / 20; step++) {
#pragma omp for
      for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) speed[i] += 0.01 * sin(x[i] - x[j]) * x[j];
#pragma omp for schedule(static, step + 1)
      for (int i = 0; i < n; i++) x[i] += 0.1 * speed[i];
    }
  return x[3] * x[50];
}

CASE(schedules) {
  double y[N], sum = 0, product = 1, largest = 0;
#pragma omp parallel
  {
#pragma omp for schedule(dynamic, 2)
    for (int i = 0; i < n; i++) y[i] = sin(x[i] * x[i * 7 % n]);
#pragma omp for schedule(guided) reduction(* : product) reduction(max : largest)
    for (long i = n - 1; i >= 0; i--) product *= 1 + 0.01 * y[i], largest = fmax(largest, x[i] + y[n - 1 - i]);
#pragma omp for schedule(static, 3)
    for (unsigned i = 0; i < n; i++) y[i] *= y[i] * largest;
#pragma omp for collapse(2) reduction(+ : sum) nowait
    for (int i = 0; i < n; i++)
      for (int j = 0; j < 5; j++) sum += y[i] * x[j] * product;
  }
  return sum;
}

CASE(clauses) {
  double scale = x[0] * x[1], pair[2] = {x[2], x[3]}, scratch, last, bins[3] = {0};
  float narrow = 0.5f;
#pragma omp parallel for firstprivate(scale, pair, narrow) private(scratch) lastprivate(last) \
    reduction(+ : bins[:3]) if (omp_get_max_threads() > 2)
  for (int i = 0; i < n; i++) {
    scratch = scale * x[i] + pair[i % 2] * narrow;
    last = scratch * scratch;
    bins[i % 3] += last;
  }
  return last + 0.01 * bins[0] * bins[1] + bins[2];
}

int main(void) {
  return CHECK(stencil) | CHECK(plate) | CHECK(bodies) | CHECK(bodies_in_place) | CHECK(schedules) |
         CHECK(clauses);
}
