// A runtime of the user's own sees each operation, and nothing but it ever looks into a handle.
// RUN: %clang -O0 -S -emit-llvm %s -o - | enzympy -enzyme -run | FileCheck %s
#include <stdbool.h>
#include <stdio.h>

typedef double Function(double);
Function *__enzyme_truncate_op_func(Function *, ...), *__enzyme_truncate_mem_func(Function *, ...);
double __enzyme_truncate_mem_value(double, int, int), __enzyme_expand_mem_value(double, int, int);
double __enzyme_fprt_original_64_52_binop_fmul(double, double);

#define FORMAT long exponent, long significand, long mode
#define OPEN(x) (mode == 1 ? values[(int)(x)] : (x))
#define CLOSED(x) (mode == 1 ? (values[++count] = (x), count) : (x))
double values[32];
int count;

double __enzyme_fprt_64_52_new(double x, FORMAT) { return CLOSED(x); }
double __enzyme_fprt_64_52_const(double x, FORMAT) { return CLOSED(x); }
double __enzyme_fprt_64_52_get(double x, FORMAT) { return OPEN(x); }
bool __enzyme_fprt_64_52_fcmp_ogt(double x, double y, FORMAT) { return OPEN(x) > OPEN(y); }
double __enzyme_fprt_64_52_binop_fsub(double x, double y, FORMAT) { return CLOSED(OPEN(x) - OPEN(y)); }
double __enzyme_fprt_64_52_intr_llvm_fabs_f64(double x, FORMAT) { return CLOSED(__builtin_fabs(OPEN(x))); }
double __enzyme_fprt_64_52_binop_fmul(double x, double y, FORMAT) {
  printf("fmul %ld %ld %ld\n", exponent, significand, mode);
  return CLOSED(__enzyme_fprt_original_64_52_binop_fmul(OPEN(x), OPEN(y)));
}

double f(double x) {
  double y = __builtin_fabs(x) * (int)x;
  printf("inside %g\n", y);
  return y > -20.0 ? -y : 100.0;
}

int main(void) {
  // CHECK:      fmul 3 7 2
  // CHECK-NEXT: inside -10.5
  // CHECK-NEXT: result 10.5
  printf("result %g\n", __enzyme_truncate_op_func(f, 64, 3, 7)(-3.5));
  // CHECK-NEXT: fmul 5 10 1
  // CHECK-NEXT: inside -10.5
  // CHECK-NEXT: result 10.5
  double handle = __enzyme_truncate_mem_func(f, 64, 16)(__enzyme_truncate_mem_value(-3.5, 64, 16));
  printf("result %g\n", __enzyme_expand_mem_value(handle, 64, 16));
}
