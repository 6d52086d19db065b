// The refusal gives the source line, the chain of calls and a remedy, and leaves the output alone.
// RUN: echo kept > %t.ll
// RUN: %clang -g -O0 -S -emit-llvm %s -o - | not enzympy -enzyme -o %t.ll 2>&1 | FileCheck %s
// RUN: grep -qx kept %t.ll
// RUN: %clang -O0 -S -emit-llvm %s -o %t.in.ll
// RUN: not enzympy -enzyme %t.in.ll -o %t.ll 2>&1 | FileCheck %s --check-prefix=IR
// CHECK: no-body.c:19:{{[0-9]+}}: error: @mystery has no body and no derivative rule
// CHECK: outer{{.*}}no-body.c:20
// CHECK: main{{.*}}no-body.c:21
// CHECK: hint: pass the file that defines it
// IR:      in.ll:{{[0-9]+}}: error: @mystery has no body
// IR-NEXT: call double @mystery(
double __enzyme_autodiff(void *, ...);
double mystery(double);

// A function that gets only inactive values is no obstacle.
double setting(int);

double inner(double x) { return setting(1) * mystery(x); }
double outer(double x) { return x * inner(x); }
int main(void) { return __enzyme_autodiff(outer, 1.0); }
