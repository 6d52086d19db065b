// What only shows when the program runs stops it with a message, and never gives a wrong number.
// RUN: %clang -S -emit-llvm %s -o - | enzympy -enzyme -o %t.ll
// RUN: not enzympy %t.ll -run 2>&1 | FileCheck %s --check-prefix=SPENT
// RUN: not enzympy %t.ll -run -- 1 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// SPENT: this tape has been freed; pass `enzyme_nofree`
// UNKNOWN: slope is to differentiate a function that it was not built for

int enzyme_tape;
double __enzyme_augmentfwd(void *, ...), __enzyme_reverse(void *, ...), __enzyme_fwddiff(void *, ...);
double cube(double x) { return x * x * x; }
double same(double x) { return x; }
double slope(double (*f)(double)) { return __enzyme_fwddiff(f, 2.0, 1.0); }
double (*hidden)(double (*)(double)) = slope;

int main(int count, char **_) {
  void *tape;
  double x = 2;
  __enzyme_augmentfwd(cube, enzyme_tape, &tape, x);
  __enzyme_reverse(cube, enzyme_tape, &tape, x);
  if (count == 1) __enzyme_reverse(cube, enzyme_tape, &tape, x);
  return slope(cube) < hidden(same);
}
