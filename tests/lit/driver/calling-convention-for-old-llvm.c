// Old versions take no fast-math flags on a call that returns a struct, but `fastcc` is not one.
// RUN: %clang -O2 -S -emit-llvm %s -o - | enzympy -enzyme -S -llvm-version=19 | FileCheck %s
// CHECK: call fastcc { double, double } @fwddiffe
double __enzyme_fwddiff(void *, ...), sin(double);

double f(double x, int n) { return n ? sin(x * f(x, n - 1)) : x; }
double slope(double x, int n) { return __enzyme_fwddiff(f, x, 1.0, n); }
