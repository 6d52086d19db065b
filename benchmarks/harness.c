// Measures one benchmark program: `program SECONDS DUMP SIZE...`.
//
// Calls derivative(), or primal() when built with -DPRIMAL, for about SECONDS, and writes the
// derivatives to the file DUMP. Prints the fastest call in seconds, the peak memory in bytes, and the
// slope of primal() along a fixed direction: from the gradient, or by differences with -DPRIMAL.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "programs/bench.h"

enum { MAX_RESULTS = 16, MAX_SIZES = 8 };

static struct Result {
  double *values, *parameters;  // parameters is null unless the values are a gradient
  long count;
} results[MAX_RESULTS], *results_end = results;

static double next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 11) * 0x1p-53;
}

double *zeros(long count) { return calloc(count, sizeof(double)); }

double *uniform(long count, double low, double high) {
  double *values = zeros(count);
  for (long i = 0; i < count; i++) values[i] = low + (high - low) * next_random();
  return values;
}

int *uniform_indices(long count, int bound) {
  int *indices = malloc(count * sizeof(int));
  for (long i = 0; i < count; i++) indices[i] = (int)(bound * next_random());
  return indices;
}

double *gradient_for(double *parameters, long count) {
  if (results_end == results + MAX_RESULTS) abort();
  *results_end = (struct Result){zeros(count), parameters, count};
  return results_end++->values;
}

double *derivatives(long count) { return gradient_for(NULL, count); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static long peak_memory(void) {
#ifdef __linux__
  // Linux's ru_maxrss would include the process that started this one.
  long kilobytes = 0;
  char line[256];
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kilobytes);
  fclose(status);
  return 1024 * kilobytes;
#else
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
#endif
}

static double direction(long i) { return 0.5 + i * 7 % 11 / 10.0; }

#ifdef PRIMAL

static double time_one_call(void) {
  double start = now();
  primal();
  return now() - start;
}

static double primal_after_step(double step) {
  for (struct Result *r = results; r < results_end; r++)
    for (long i = 0; r->parameters && i < r->count; i++) r->parameters[i] += step * direction(i);
  return primal();
}

static double slope(void) {
  const double h = 1e-8;  // small, so as not to step over one of thousands of kinks
  double up = primal_after_step(h);
  return (up - primal_after_step(-2 * h)) / (2 * h);
}

#else

static double time_one_call(void) {
  for (struct Result *r = results; r < results_end; r++) memset(r->values, 0, r->count * sizeof(double));
  double start = now();
  derivative();
  return now() - start;
}

static double slope(void) {
  double sum = 0;
  for (struct Result *r = results; r < results_end; r++)
    for (long i = 0; r->parameters && i < r->count; i++) sum += r->values[i] * direction(i);
  return sum;
}

#endif

int main(int argc, char **argv) {
  if (argc < 4 || argc > 3 + MAX_SIZES) {
    fprintf(stderr, "usage: %s SECONDS DUMP SIZE...\n", argv[0]);
    return 2;
  }
  int size[MAX_SIZES] = {0};
  for (int i = 3; i < argc; i++) size[i - 3] = atoi(argv[i]);
  setup(size);

  // The first call pays for cold caches and fresh pages, so there are always two.
  double deadline = now() + atof(argv[1]), fastest = time_one_call();
  do fastest = fmin(fastest, time_one_call());
  while (now() < deadline);

  FILE *dump = fopen(argv[2], "wb");
  if (!dump) return perror(argv[2]), 2;
  for (struct Result *r = results; r < results_end; r++) fwrite(r->values, sizeof(double), r->count, dump);
  fclose(dump);
  long memory = peak_memory();
  printf("%.9g %ld %.17g\n", fastest, memory, slope());
}
