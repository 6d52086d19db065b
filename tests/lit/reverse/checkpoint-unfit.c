// A marked loop that cannot be run again keeps its tape, and a warning names the cause.
// RUN: %clang -g -S -emit-llvm %s -o - | enzympy -enzyme -disable-output 2>&1 | FileCheck %s
// RUN: %clang -DBUDGET=n -S -emit-llvm %s -o - | not enzympy -enzyme -S 2>&1 | FileCheck %s --check-prefix=VARIABLE

// CHECK: warning: {{.*}}checkpoint-unfit.c:18: a loop keeps its whole tape, since @adjust may change its memory
// CHECK-SAME: ; move that out of the function
// VARIABLE: error: the operand of @__enzyme_checkpoint is not a constant size

#ifndef BUDGET
#define BUDGET 0
#endif
void __enzyme_checkpoint(long), adjust(void);
double __enzyme_autodiff(void *, ...);
extern int enzyme_const;
double run(double x, const double *rate, int n) {
  for (int i = 0; i < n; i++) {
    __enzyme_checkpoint(BUDGET);
    adjust();
    x *= x * *rate;
  }
  return x;
}
double slope(double *rate, int n) { return __enzyme_autodiff(run, 1.0, enzyme_const, rate, n); }
