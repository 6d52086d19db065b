#include "check.h"
#include <stdlib.h>
#define OPAQUE __attribute__((noinline))
#define BOTH(f, x, want) (EXPECT(__enzyme_autodiff_value(f, x), want) | EXPECT(__enzyme_fwddiff(f, x, 1.0), want))

OPAQUE __attribute__((annotate("enzyme_inactive"))) double annotated(double x) { return x * x; }
OPAQUE double listed(double x) { return x * x * x; }
OPAQUE double unblocked(double x) { return x + 1; }
void *__enzyme_inactivefn_listed = listed, *__enzyme_inactivenoblockfn = unblocked, *__enzyme_nofree = listed;
double frozen(double x) { return x * (annotated(x) + listed(x) + unblocked(x)); }

__attribute__((annotate("enzyme_inactive"))) double memo;
double other_memo, my_enzyme_const_memo;
void *__enzyme_inactive_global = &other_memo;
OPAQUE __attribute__((annotate("enzyme_inactive"))) void barrier(void) { fflush(stdout); }
double through_globals(double x) {
  memo = other_memo = my_enzyme_const_memo = x;
  barrier();
  return x * (memo + other_memo + my_enzyme_const_memo);
}

OPAQUE double doubled(double x) { return 2 * x; }
OPAQUE __attribute__((annotate("enzyme_function_like=sin"))) double tripled(double x) { return 3 * x; }
void *__enzyme_function_like[] = {doubled, "log1p"};
double alike(double x) { return doubled(x) * tripled(x); }

int blocks;
OPAQUE void *take(int pool, size_t size) { return blocks += pool, malloc(size); }
OPAQUE void give(int pool, void *block) { blocks -= pool, free(block); }
void *__enzyme_allocation_like[] = {take, (void *)1, "0,-1", give};
double pooled(double x) {
  double *powers = take(1, 64 * sizeof *powers);
  powers[0] = x;
  for (int i = 1; i < 64; i++) powers[i] = powers[i - 1] * x;
  double result = powers[(int)x + 1];
  return give(1, powers), result;
}

double __enzyme_call_inactive(void *, ...), __enzyme_ignore_derivatives(double);
const double *__enzyme_ignore_derivatives_pointer(const double *);
float squared(float x) { return x * x; }
float __enzyme_call_inactive_float(void *, ...);
double (*volatile chosen)(double) = exp;
double stopped(double x) {
  double copy = x;
  return x * (__enzyme_call_inactive_float(squared, (float)x) + __enzyme_call_inactive(chosen, x) +
              __enzyme_ignore_derivatives(x) + *__enzyme_ignore_derivatives_pointer(&copy));
}

long __enzyme_iter(long, long);
double by_level(double x) { return x * x * __enzyme_iter(1, 10); }
double slope_by_level(double x) { return __enzyme_autodiff_value(by_level, x); }

void *__enzyme_virtualreverse(void *);
double cube(double x) { return x * x * x; }
double apply(double (*f)(double), double x) { return f(x); }

// Only the hint tells that the copy moves floats, and of which size.
void __enzyme_float(void *, long), __enzyme_double(void *, long), __enzyme_integer(void *, long);
void __enzyme_pointer(void *, long);
void copy(void *to, void *from, size_t size) { __enzyme_float(to, -1), __builtin_memcpy(to, from, size); }
typedef struct { double value; long count; void *next; } Record;
void copy_record(char *to, char *from) {
  __enzyme_double(from, 8), __enzyme_integer(from + 8, 8), __enzyme_pointer(from + 16, 8);
  __builtin_memcpy(to, from, sizeof(Record));
}

int main(void) {
  int bad = BOTH(frozen, 2.0, 15) | BOTH(through_globals, 2.0, 6);
  bad |= BOTH(alike, 2.0, 6 / 3.0 + 4 * cos(2));
  bad |= BOTH(pooled, 2.0, 32) | EXPECT(blocks, 0);
  bad |= BOTH(stopped, 2.0, 8 + exp(2)) | EXPECT(stopped(2), 16 + 2 * exp(2));
  bad |= EXPECT(by_level(1), 1) | EXPECT(slope_by_level(1), 22) | BOTH(slope_by_level, 1.0, 42);
  bad |= EXPECT(__enzyme_autodiff_value(apply, enzyme_dup, cube, __enzyme_virtualreverse(cube), 2.0), 12);

  float *floats = calloc(8, sizeof *floats);
  floats[4] = 1, floats[5] = 2, floats[6] = 0.5, floats[7] = 0.25;
  __enzyme_autodiff(copy, floats, floats + 4, floats + 2, floats + 6, 2 * sizeof *floats);
  bad |= EXPECT(floats[5], 0) | EXPECT(floats[6], 1.5) | EXPECT(floats[7], 2.25);
  Record *records = calloc(4, sizeof *records);
  records[1].value = 2, records[3].value = 3, records[2].count = 7;
  __enzyme_autodiff(copy_record, records, records + 1, records + 2, records + 3);
  bad |= EXPECT(records[3].value, 5) | EXPECT(records[1].count, 7);
  return free(floats), free(records), bad;
}
