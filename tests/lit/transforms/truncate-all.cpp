// -enzyme-truncate-all truncates every function but the runtime and what it calls.
// RUN: %clangxx -O0 -g -I %S/../../../enzympy/include -S -emit-llvm %s -o %t.ll
// RUN: enzympy %t.ll -enzyme -enzyme-truncate-all="64to32;32to5-10" -o %t.out.ll
// RUN: %clangxx %t.out.ll -lmpfr -o %t && %t | FileCheck %s
// RUN: not enzympy %t.ll -enzyme -enzyme-truncate-all=64-32 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: cannot read `64-32` in -enzyme-truncate-all
#include <cstdio>
#include <enzyme/fprt/mpfr.h>

template <class T> T third(T x) { return x / 3; }

extern "C" double __enzyme_fprt_64_52_func_logb(double x, long, long, long mode) { return third(x) + mode; }

int main() {
  volatile double one = 1;
  // CHECK: 0x1.555556p-2 0x1.554p-2 6.333333333333
  std::printf("%a %a %.12f\n", third<double>(one), third<float>(one), __builtin_logb(one));
}
