// Memory that threads share or keep to themselves, in the forms that C++ programs give it.
#include <algorithm>
#include <complex>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "openmp.h"

struct Particle {
  double x, v;
  int partner;
};

CASE(structs) {
  std::vector<Particle> all;
  for (int i = 0; i < n; i++) all.push_back({x[i], 0, i * 11 % n});
  for (int step = 0; step < 2; step++) {
#pragma omp parallel for
    for (size_t i = 0; i < all.size(); i++)
      for (const Particle &other : all) all[i].v += 0.1 * sin(other.x - all[all[i].partner].x);
#pragma omp parallel for
    for (Particle &each : all) each.x += 0.1 * each.v;
  }
  return all[3].x * all[40].v;
}

#pragma omp declare reduction(+ : std::complex<double> : omp_out += omp_in)

CASE(private_heap) {
  std::complex<double> sum;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 8)
  for (int i = 0; i < n; i++) {
    std::vector<double> window(x + i / 2, x + i / 2 + 4);
    for (int k = 1; k < 4; k++) window[k] *= window[k - 1];
    try {
      if (i % 9 == 0) throw std::runtime_error("skipped");
      sum += std::complex<double>(window[3], window[1]) * x[i];
    } catch (const std::exception &) {
      sum += window[2];
    }
  }
  return std::abs(sum);
}

CASE(by_thread_number) {
  std::vector<double> parts(omp_get_max_threads());
#pragma omp parallel
  for (int i = omp_get_thread_num(); i < n; i += omp_get_num_threads())
    parts[omp_get_thread_num()] += x[i] * x[i / 2];
  double sum = 0;
  for (double part : parts) sum += part;
  return sum * sum;
}

// Each colour reads the other's elements of the one array.
CASE(in_place) {
  for (int sweep = 0; sweep < 4; sweep++)
#pragma omp parallel for
    for (int i = 1 + sweep % 2; i < n - 1; i += 2) x[i] = sin(x[i - 1] * x[i + 1]) + 0.5 * x[i];
  return x[8] * x[30] + x[31] + x[53];
}

CASE(mutex) {
  std::mutex guard;
  double product = 1;
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    std::lock_guard<std::mutex> held(guard);
    product *= 1 + 0.05 * x[i];
  }
  return product;
}

CASE(other_types) {
  long double wide[N];
  double copies[N][2], largest = 0, sum = 0;
  float half = 0.5f;
  for (int i = 0; i < n; i++) wide[i] = x[i];
#pragma omp parallel for firstprivate(half) reduction(+ : sum)
  for (int i = 0; i < n; i++) {
    memcpy(copies[i], x + i / 2, sizeof(double) * (1 + i % 2));
    sum += wide[i / 3] * wide[i] * half;
    double candidate = x[i] * x[0];
#pragma omp atomic compare
    if (largest < candidate) { largest = candidate; }
  }
  return sum + largest * copies[9][1] * copies[20][0];
}

static double table[N];

static double with_scratch(double *x, double *scratch, int n) {
  double sum = 0;
#pragma omp parallel
  {
#pragma omp for
    for (int i = 0; i < n; i++) scratch[i] = x[i] * x[i], table[i] = sin(x[i]);
#pragma omp for reduction(+ : sum)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j += 3) sum += scratch[j] * table[(i + j) % n];
  }
  return sum;
}

static double scratch[N];
static double no_shadow(double *x, int n) { return with_scratch(x, scratch, n); }
static void no_shadow_gradient(double *x, double *dx) {
  __enzyme_autodiff((void *)with_scratch, x, dx, enzyme_const, scratch, (int)N);
}
static double no_shadow_slope(double *x, double *dx) {
  return __enzyme_fwddiff((void *)with_scratch, x, dx, enzyme_const, scratch, (int)N);
}

struct Views {
  const double *first, *second, *fixed;
};

static double overlapping(const Views *views, int n) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n - 20; i++) sum += views->first[i] * views->second[i] * views->fixed[i % 2];
  return sum;
}

static const double weights[] = {2, 3};
static double views(double *x, int n) {
  Views views{x, x + 20, weights};
  return overlapping(&views, n);
}
static void views_gradient(double *x, double *dx) {
  Views views{x, x + 20, weights}, shadow{dx, dx + 20, nullptr};
  __enzyme_autodiff((void *)overlapping, &views, &shadow, (int)N);
}
static double views_slope(double *x, double *dx) {
  Views views{x, x + 20, weights}, shadow{dx, dx + 20, nullptr};
  return __enzyme_fwddiff((void *)overlapping, &views, &shadow, (int)N);
}

int main() {
  return CHECK(structs) | CHECK(private_heap) | CHECK(by_thread_number) | CHECK(in_place) | CHECK(no_shadow) |
         CHECK(views) | CHECK(mutex) | CHECK(other_types);
}
