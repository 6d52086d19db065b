// Barriers, single, sections, critical, atomic, locks and ordered loops.
#include "openmp.h"

__attribute__((noinline)) static void wait_for_all(void) {
#pragma omp barrier
}

__attribute__((noinline)) static void smooth(double *to, const double *from, int n) {
#pragma omp for nowait
  for (int i = 0; i < n; i++) to[i] = sin(from[(i + 1) % n] + 0.5 * from[i ? i - 1 : 0]);
}

CASE(one_region) {
  double other[N], shift = 0, left, right;
#pragma omp parallel
  {
    for (int step = 0; step < 2; step++) {
      smooth(other, x, n);
      wait_for_all();
      double gain;
#pragma omp single copyprivate(gain)
      gain = other[7] * other[n - 1];
#pragma omp for
      for (int i = 0; i < n; i++) x[i] = gain * other[n - 1 - i] + x[i] * x[i] - shift;
#pragma omp master
      shift += x[5] * x[50];
#pragma omp barrier
    }
#pragma omp sections
    {
      left = x[0] * x[1];
#pragma omp section
      right = x[1] * x[30];
    }
  }
  return left + right * shift;
}

// Each result is the same in any order, but the values on the way to it are not.
CASE(turns) {
  double product = 1, total = 0, locked = 1, chain = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel for schedule(dynamic) ordered
  for (int i = 0; i < n; i++) {
#pragma omp critical
    {
      product *= 1 + 0.05 * x[i];
#pragma omp critical(inner)
      total = log(exp(total) + x[i] * x[0]);
    }
    omp_set_lock(&lock);
    locked *= 1 + 0.02 * x[n - 1 - i];
    omp_unset_lock(&lock);
#pragma omp ordered
    chain = sin(chain) + 0.1 * x[i];
  }
  omp_destroy_lock(&lock);
  return product + total + locked + chain;
}

CASE(scatter) {
  double force[N] = {0}, energy = 0;
#pragma omp parallel for schedule(dynamic, 4)
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j += 5) {
      double pull = sin(x[i] - x[j]);
#pragma omp atomic
      force[i] += pull;
#pragma omp atomic
      force[j] -= pull;
    }
  for (int i = 0; i < n; i++) energy += force[i] * force[i];
  return energy;
}

CASE(atomics) {
  double product = 1, sum = 0, squares = 0;
  int next = 0;
#pragma omp parallel reduction(+ : squares)
  for (;;) {
    int i;
    double before;
#pragma omp atomic capture
    i = next++;
    if (i >= n) break;
#pragma omp atomic
    product *= 1 + 0.05 * x[i];
#pragma omp atomic capture
    {
      before = sum;
      sum += x[i];
    }
    squares += (before + x[i]) * (before + x[i]) - before * before;
  }
  return product + 0.01 * squares;
}

CASE(nested) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(2)
  for (int i = 0; i < 4; i++) {
    double row = 0, scale = x[i];
#pragma omp parallel for reduction(+ : row) num_threads(2) if (i != 1)
    for (int j = 0; j < n; j++) row += sin(x[j] * scale);
    sum += 0.1 * row * row;
  }
  return sum;
}

int main(void) {
  omp_set_max_active_levels(2);
  return CHECK(one_region) | CHECK(turns) | CHECK(scatter) | CHECK(atomics) | CHECK(nested);
}
