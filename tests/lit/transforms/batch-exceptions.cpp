// An exception from one lane destroys what all lanes made, and reaches the caller.
// RUN: %clangxx -O1 -S -emit-llvm %s -o - | enzympy -enzyme -o %t.ll
// RUN: %clangxx -DLIBRARY %s %t.ll -o %t && %t
#include "Inputs/expect.h"

extern int enzyme_width;
struct Two { double a, b; };
Two __enzyme_batch(double (*)(double), ...);

extern double destroyed;
double positive(double x);
void note(double x) noexcept;

#ifdef LIBRARY
double destroyed;
double positive(double x) { return x < 0 ? throw 7 : x; }
void note(double x) noexcept { destroyed += x; }
#else
struct Guard {
  double x;
  ~Guard() { note(x); }
};

double twice(double x) {
  Guard guard{x};
  return 2 * positive(x);
}

int main() {
  int caught = 0;
  for (double x : (double[]){3, -3}) {
    try {
      SAME(__enzyme_batch(twice, enzyme_width, 2, 10.0, x).b, 6);
    } catch (int thrown) {
      caught += thrown;
    }
  }
  SAME(caught, 7);
  SAME(destroyed, 20);
}
#endif
