// Four rows share one pass over the weights, and rows with no adjoint are skipped.
// RUN: %clang -O0 -S -emit-llvm %s -o %t.ll
// RUN: enzympy -enzyme -O0 %t.ll -S | FileCheck %s
// RUN: enzympy -enzyme -O0 -enzympy-disable=jamming,idle-loops %t.ll -S | FileCheck %s --check-prefix=OFF

// CHECK-LABEL: define {{.*}}@augmented_
// CHECK-COUNT-5: call {{.*}}@llvm.fmuladd
// CHECK: reverse.idle
// OFF-LABEL: define {{.*}}@augmented_
// OFF: call {{.*}}@llvm.fmuladd
// OFF-NOT: {{call .*@llvm.fmuladd|reverse.idle}}

void __enzyme_autodiff(void *, ...);
extern int enzyme_const;

double active_rows(const double *w, const double *x, int n) {
  double total = 0;
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += w[j] * x[i * n + j];
    total += sum > 0 ? sum : 0;
  }
  return total;
}
void gradient(double *w, double *dw, double *x, int n) { __enzyme_autodiff(active_rows, w, dw, enzyme_const, x, n); }
