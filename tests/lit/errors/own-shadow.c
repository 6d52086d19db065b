// An array can be its own direction in forward mode. Where that would read as "no shadow", or
// reverse mode would add into it, the program stops.
// RUN: %clang -O1 -S -emit-llvm %s -o %t.ll
// RUN: enzympy -enzyme %t.ll -run
// RUN: not enzympy -enzyme %t.ll -run -- nested 2>&1 | FileCheck %s
// RUN: not enzympy -enzyme %t.ll -run -- in reverse 2>&1 | FileCheck %s
// RUN: not enzympy -enzyme %t.ll -run -- plainly in reverse 2>&1 | FileCheck %s
// CHECK: is its own shadow; pass a separate shadow
double __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);

double product(const double *x) { return x[0] * x[1]; }
double nested(double *const *x) { return product(*x); }

int main(int count, char **arguments) {
  double x[2] = {2, 3}, *holder = x;
  if (count == 2) __enzyme_fwddiff(nested, &holder, &holder);
  if (count == 3) __enzyme_autodiff(product, x, x + (*arguments[1] != 'i'));
  if (count == 4) __enzyme_autodiff(product, x, x);
  double a[2] = {2, 3}, b[2] = {0};
  __enzyme_autodiff(product, count == 1 ? a : b, count == 1 ? b : a);
  if (count == 1 && (b[0] != 3 || b[1] != 2)) return 1;
  return __enzyme_fwddiff(product, x, x) != 12;
}
