// `exp` is inlined only if nobody can see the primal.
// RUN: %clang -O1 -S -emit-llvm %s -o - | enzympy -enzyme -O0 -S | FileCheck %s --check-prefix=UNSEEN
// RUN: %clang -O1 -S -emit-llvm %s -o - -DSEEN | enzympy -enzyme -O0 -S | FileCheck %s --check-prefix=SEEN
// UNSEEN:   call double @enzympy.exp.f64(
// SEEN-NOT: {{@enzympy.exp|fadd reassoc nsz double}}
// SEEN:     define internal {{.*}} @augmented_enzympy.root
// SEEN-NOT: {{@enzympy.exp|fadd reassoc nsz double}}
extern int enzyme_primal_return;
double __enzyme_autodiff(void *, ...), exp(double);

double total(const double *x, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += exp(x[i]);
  return sum;
}

double gradient(double *x, double *dx, long n) {
#ifdef SEEN
  return __enzyme_autodiff(total, enzyme_primal_return, x, dx, n);
#else
  __enzyme_autodiff(total, x, dx, n);
  return 0;
#endif
}
