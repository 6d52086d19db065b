// A registration cannot apply to calls that the compiler has dissolved, so they are refused.
// RUN: %clang -O2 -S -emit-llvm %s -o - | not enzympy -enzyme -run 2>&1 | FileCheck %s --check-prefix=INLINED
// RUN: %clang -O2 -DKEEP='__attribute__((noinline))' -S -emit-llvm %s -o - \
// RUN:   | not enzympy -enzyme -run 2>&1 | FileCheck %s --check-prefix=BYPASSED
// RUN: %clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | enzympy -passes='preserve-nvvm,default<O2>,enzyme' -run 2>&1 | FileCheck %s --check-prefix=KEPT

// INLINED: error: the compiler may have inlined @frozen
// INLINED: hint: {{.*}}noinline
// BYPASSED: error: the compiler saw that @same returns its argument
// KEPT: slope 9

int printf(const char *, ...);
double __enzyme_autodiff(void *, ...);
#ifndef KEEP
#define KEEP
#endif
KEEP double frozen(double x) { return x * x; }
void *__enzyme_inactivefn = frozen;
__attribute__((noinline)) double same(double x) { return x; }
void *__enzyme_inactivefn_same = same;
double f(double x) { return x * frozen(x) + same(x); }
int main(void) { printf("slope %g\n", __enzyme_autodiff(f, 3.0)); }
