// Each mode's pass lowers its own requests, and the two can come in either order.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy %t.ll -passes=diffe-forward -S | FileCheck %s
// RUN: enzympy %t.ll -passes='diffe-reverse,typeanalysis,default<O2>,activity,diffe-forward' -run
// CHECK-LABEL: define {{.*}} @main(
// CHECK:         call {{.*}} @fwddiffecube(
// CHECK:         call {{.*}} @__enzyme_autodiff(
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

double cube(double x) { return x * x * x; }

int main(void) {
  double tangent = __enzyme_fwddiff(cube, 2.0, 1.0);
  return tangent != 12 || __enzyme_autodiff(cube, 3.0) != 27;
}
