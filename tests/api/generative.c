// A model, and a trace interface that writes down what it is told.
#include <stdint.h>
#include <string.h>

double __enzyme_sample(void *, void *, const char *, ...);
double __enzyme_observe(double, void *, const char *, ...);

static double draws;
static double sampler(double mean) { return mean + ++draws; }
static double density(double mean, double x) { return -0.5 * (x - mean) * (x - mean); }

double model(double mean) {
  double a = __enzyme_sample(sampler, density, "a", mean);
  __enzyme_observe(10, density, "b", a);
  return a;
}

// A trace is an array: the value of "a", and its gradient.
void choice(double *trace, const char *address, double score, void *bits, int64_t size) {
  if (*address == 'a') memcpy(&trace[0], &bits, 8);
}
void gradient(double *trace, const char *address, void *bits, int64_t size) { memcpy(&trace[1], &bits, 8); }
int64_t get(double *trace, const char *address, double *out, int64_t size) { return *out = trace[0], size; }
_Bool has(void *trace, const char *address) { return 1; }
void *get_trace(void *trace, const char *address) { return 0; }
void call(void *trace, const char *address, void *inner) {}
void value(void *trace, const char *name, void *bits, int64_t size) {}
void result(void *trace, void *bits, int64_t size) {}
void function(void *trace, void *address) {}
void *new_trace(void) { return 0; }
void free_trace(void *trace) {}

void *table(void) {
  static void *slots[] = {get_trace, get,   call,      choice,     value, result, function,
                          gradient,  value, new_trace, free_trace, has,   has};
  return slots;
}
