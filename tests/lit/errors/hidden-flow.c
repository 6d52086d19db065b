// Ways for a derivative to get lost without an active argument in sight are refused too.
// RUN: for case in JUMP CALLBACK GLOBAL BITS; do \
// RUN:   %clang -O1 -D$case -S -emit-llvm %s -o - | not enzympy -enzyme -o %t.ll 2>&1 | FileCheck %s --check-prefix=$case || exit 1; \
// RUN: done
// JUMP:     error: `setjmp` cannot be reversed
// CALLBACK: error: @later {{.*}}may read the global @hidden
// GLOBAL:   error: @consult {{.*}}may read the global @shared
// BITS:     error: integer `lshr` on the bits of an active float
#include <setjmp.h>

double __enzyme_autodiff(void *, ...), consult(void), later(double (*)(void));
double shared;
static double hidden;
static jmp_buf place;

static double peek(void) { return hidden; }

double f(double x) {
#if defined(JUMP)
  return setjmp(place) ? x : x * x;
#elif defined(CALLBACK)
  hidden = x;
  return later(peek);
#elif defined(GLOBAL)
  shared = x;
  return consult();
#else
  union { double real; unsigned long bits; } number = {x};
  number.bits = 0x5fe6eb50c7b537a9 - (number.bits >> 1);
  return number.real;
#endif
}

int main(void) { return __enzyme_autodiff(f, 1.0); }
