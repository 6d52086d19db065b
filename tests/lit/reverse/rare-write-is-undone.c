// One store that may overwrite the input is undone and redone, rather than the input copied.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy %t.ll -enzyme -O0 -S | FileCheck %s
// RUN: enzympy %t.ll -enzyme -O0 -S -enzympy-disable=undo | FileCheck %s --check-prefix=COPIED
// RUN: enzympy %t.ll -enzyme -run && enzympy %t.ll -enzyme -enzympy-disable=undo -run
// CHECK-LABEL:  define internal {{.*}} @augmented_enzympy.root
// CHECK-NOT:      @enzympy.tape.allocate(
// CHECK:          call void @enzympy.tape.redo(
// COPIED-LABEL: define internal {{.*}} @augmented_enzympy.root
// COPIED:         call ptr @enzympy.tape.allocate(
void __enzyme_autodiff(void *, ...);

void squares(const double *x, long n, double *total) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] * x[i];
  *total = sum;
}

int main(void) {
  double x[3] = {1, 2, 3}, dx[3] = {0, 1, 0};
  __enzyme_autodiff(squares, x, dx, 3L, &x[1], &dx[1]);
  return x[1] != 14 || dx[0] != 2 || dx[1] != 4 || dx[2] != 6;
}
