// RUN: not enzympy %s 2>&1 | FileCheck %s
// RUN: not enzympy < %s 2>&1 | FileCheck %s
// CHECK:      is source code, not LLVM IR
// CHECK-NEXT: hint: compile it first: clang -O2 -S -emit-llvm
double square(double x) { return x * x; }
