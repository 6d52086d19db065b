// -run behaves like the linked program: arguments, libm, thread-local data, and all that runs around main.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy %t.ll -run -- 8 -S > %t.out; test $? = 3
// RUN: FileCheck %s < %t.out
// CHECK:      constructor
// CHECK-NEXT: 2.000 -S 6
// CHECK-NEXT: atexit
// CHECK-NEXT: destructor
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

_Thread_local int counter = 5;

__attribute__((constructor)) static void before(void) { puts("constructor"); }
__attribute__((destructor)) static void after(void) { puts("destructor"); }
static void leave(void) { puts("atexit"); }

int main(int argc, char **argv) {
  atexit(leave);
  printf("%.3f %s %d\n", cbrt(atof(argv[1])), argv[2], ++counter);
  return argc;
}
