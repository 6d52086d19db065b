// With the MPFR runtime, truncating from 64 to 32 bits is float arithmetic, bit for bit.
// RUN: for level in -O0 -O2; do \
// RUN:   %clang $level -g -ffp-contract=off -I %S/../../../enzympy/include -S -emit-llvm %s -o - \
// RUN:   | enzympy -enzyme -o %t.ll && %clang %t.ll -lmpfr -lm -o %t && %t || exit 1; done
#include "Inputs/expect.h"
#include <enzyme/fprt/mpfr.h>

typedef double Kernel(double *, int), Binary(double, double);
void *__enzyme_truncate_op_func(void *, ...), *__enzyme_truncate_mem_func(void *, ...);
double __enzyme_truncate_mem_value(double, int, int), __enzyme_expand_mem_value(double, int, int);

#define KERNEL(T, name, root)                                                 \
  __attribute__((noinline)) T name##_step(T x) { return root(x) / (T)0.7; }   \
  T (*name##_pointer)(T) = name##_step;                                       \
  T name(T *x, int n) {                                                       \
    T sum = 0.25;                                                             \
    for (int i = 0; i < n; i++)                                               \
      x[i] = x[i] * (T)1.1 + i;                                               \
    for (int i = 0; i < n; i++)                                               \
      sum += x[i] > 3 ? name##_step(x[i]) : -name##_pointer(x[i]);            \
    return sum;                                                               \
  }
KERNEL(double, wide, sqrt)
KERNEL(float, narrow, sqrtf)

double product(double x, double y) { return x * y; }
float quotient(float x, float y) { return x / y; }

int main(void) {
  double x[9], handles[9];
  float y[9];
  for (int i = 0; i < 9; i++)
    y[i] = x[i] = 0.1 * (i + 1), handles[i] = __enzyme_truncate_mem_value(x[i], 64, 32);
  float wanted = narrow(y, 9);
  SAME(((Kernel *)__enzyme_truncate_op_func(wide, 64, 32))(x, 9), wanted);
  SAME(x[7], y[7]);
  SAME(__enzyme_expand_mem_value(((Kernel *)__enzyme_truncate_mem_func(wide, 64, 8, 23))(handles, 9), 64, 32), wanted);
  SAME(__enzyme_expand_mem_value(handles[7], 64, 32), y[7]);
  SAME(product(0.1, 3), 0.1 * 3);

  Binary *half = __enzyme_truncate_op_func(product, 64, 16);
  SAME(half(0.1, 1), 0x1.998p-4);
  SAME(half(65504, 1), 65504);
  SAME(half(256, 256), INFINITY);
  SAME(half(0x1p-14, 0x1.8p-10), 0x1p-23);
  SAME(half(0x1p-14, 0x1p-11), 0);
  SAME(((float (*)(float, float))__enzyme_truncate_op_func(quotient, 32, 8, 2))(1, 3), 0.3125);
}
