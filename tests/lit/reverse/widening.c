// Elements that are looked up run as lanes of vectors, and the sum is reversed as it goes, with no tape.
// RUN: %clang -O1 -fno-math-errno -S -emit-llvm %s -o %t.ll
// RUN: enzympy -enzyme -O0 %t.ll -S | FileCheck %s
// RUN: enzympy -enzyme -O0 -enzympy-disable=widening,fusion %t.ll -S | FileCheck %s --check-prefix=OFF

// CHECK-LABEL: define {{.*}}@augmented_
// CHECK-NOT: @enzympy.tape.allocate
// CHECK: call {{.*}}@enzympy.exp.v4f64
// CHECK-NOT: @enzympy.tape.allocate
// CHECK: {{^}}}
// OFF-NOT: <4 x double>
// OFF-NOT: fused
#include <math.h>

void __enzyme_autodiff(void *, ...);
extern int enzyme_const;

double springs(const double *x, const int *ends, int n) {
  double total = 0;
  for (int i = 0; i < n; i++) {
    double stretch = x[ends[2 * i]] - x[ends[2 * i + 1]];
    total += sin(exp(stretch * stretch));
  }
  return total;
}
void forces(double *x, double *dx, int *ends, int n) { __enzyme_autodiff(springs, x, dx, enzyme_const, ends, n); }
