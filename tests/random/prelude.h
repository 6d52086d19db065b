// The types, globals and helpers that random programs use.
#pragma once
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE __attribute__((noinline, unused)) static

enum { LENGTH = 6, INPUTS = 2 * LENGTH + 1, OUTPUTS = 1 + LENGTH, FINAL_VALUES = OUTPUTS + 2 * LENGTH + 2 };

double table[LENGTH], level;
int ticks;

OPAQUE int opaque(int value) {
  volatile int hidden = value;
  return hidden;
}

typedef struct { int count; float charge; double mass, state[4], *link; } Record;

OPAQUE Record relay(Record record) { return record; }

typedef struct { int is_real; union { double real; long whole; } as; } Number;

static inline void set_real(Number *number, double real) { number->is_real = 1, number->as.real = real; }
static inline void set_whole(Number *number, long whole) { number->is_real = 0, number->as.whole = whole; }
OPAQUE double value_of(const Number *number) { return number->is_real ? number->as.real : number->as.whole; }

typedef double Function(double *p, const double *q, double s, int n);

OPAQUE Function *choose(int condition, Function *first, Function *second) {
  Function *both[2] = {second, first};
  return both[opaque(condition)];
}

#ifdef __cplusplus
#include <functional>
#include <memory>
#include <vector>

struct Thrown { double value; };

struct Stage {
  double held;
  virtual double apply(double *p, const double *q, int n) const = 0;
  virtual ~Stage() = default;
};

template <Function *f> struct StageOf : Stage {
  double apply(double *p, const double *q, int n) const override { return f(p, q, held, n); }
};

template <Function *first, Function *second> std::unique_ptr<Stage> make_stage(bool condition, double held) {
  std::unique_ptr<Stage> stage(condition ? static_cast<Stage *>(new StageOf<first>) : new StageOf<second>);
  stage->held = held;
  return stage;
}
#endif
