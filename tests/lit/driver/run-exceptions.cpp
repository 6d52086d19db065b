// -run has the C++ run time: new, exceptions, and destructors of globals.
// RUN: %clangxx -O1 -S -emit-llvm %s -o - | enzympy -run | FileCheck %s
// CHECK:      unwound
// CHECK-NEXT: caught 1
// CHECK-NEXT: global
extern "C" int printf(const char *, ...);

struct Loud {
  const char *name;
  ~Loud() { printf("%s\n", name); }
} global{"global"};

int main(int argc, char **) {
  try {
    Loud local{"unwound"};
    throw new int(argc);
  } catch (int *code) {
    printf("caught %d\n", *code);
  }
}
