// A registration cannot apply to calls that the compiler has dissolved, and a warning says so.
// RUN: %clang -O2 -S -emit-llvm %s -o - | enzympy -enzyme -run 2>&1 | FileCheck %s --check-prefix=LOST
// RUN: %clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | enzympy -passes='preserve-nvvm,default<O2>,enzyme' -run 2>&1 | FileCheck %s --check-prefix=KEPT

// LOST: warning: the compiler inlined @frozen {{.*}}noinline
// LOST: warning: the compiler saw that @same returns its argument
// KEPT-NOT: warning
// KEPT: slope 9

int printf(const char *, ...);
double __enzyme_autodiff(void *, ...);
double frozen(double x) { return x * x; }
void *__enzyme_inactivefn = frozen;
__attribute__((noinline)) double same(double x) { return x; }
void *__enzyme_inactivefn_same = same;
double f(double x) { return x * frozen(x) + same(x); }
int main(void) { printf("slope %g\n", __enzyme_autodiff(f, 3.0)); }
