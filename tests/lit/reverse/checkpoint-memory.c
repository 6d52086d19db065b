// A million steps take a few megabytes, where their tape takes 240.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy -enzyme -enzympy-tape-budget=1000000 %t.ll -o %t.out.ll && %clang -O1 %t.out.ll -lm -o %t && %t | FileCheck %s
// RUN: enzympy -enzyme -enzympy-disable=checkpoints %t.ll -o %t.out.ll && %clang -O1 %t.out.ll -lm -o %t && %t | FileCheck %s --check-prefix=TAPE

// CHECK: slope right, memory small
// TAPE: slope right, memory large

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

double __enzyme_autodiff(void *, ...);

double decay(double rate, int cells, int steps) {
  double *u = malloc(cells * sizeof *u);
  for (int i = 0; i < cells; i++) u[i] = 1;
  for (int step = 0; step < steps; step++)
    for (int i = 0; i < cells; i++) u[i] -= rate / steps * u[i] * u[i];
  double last = u[cells - 1];
  free(u);
  return last;
}

long kilobytes(void) {
  struct rusage usage;
  return getrusage(RUSAGE_SELF, &usage), usage.ru_maxrss;
}

int main(void) {
  long before = kilobytes();
  double slope = __enzyme_autodiff(decay, 1.0, 30, 1000000);  // The exact solution is 1 / (1 + rate).
  printf("slope %s, memory %s\n", fabs(slope + 0.25) < 1e-5 ? "right" : "wrong",
         kilobytes() - before < 20000 ? "small" : "large");
}
