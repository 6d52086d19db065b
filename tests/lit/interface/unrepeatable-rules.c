// With a width, a rule whose effects cannot be undone is refused. The function's body may mean something else.
// RUN: %clang -DCALLED=square -S -emit-llvm %s -o - | not enzympy -enzyme -S 2>&1 | FileCheck %s --check-prefix=SHARED
// RUN: %clang -DCALLED=noisy -S -emit-llvm %s -o - | not enzympy -enzyme -S 2>&1 | FileCheck %s --check-prefix=RANDOM
// RUN: %clang -DCALLED=solve -S -emit-llvm %s -o - | not enzympy -enzyme -S 2>&1 | FileCheck %s --check-prefix=UNSEEN

// SHARED: error: a custom rule of @square keeps a derivative in memory that all directions share
// RANDOM: error: a custom rule of @noisy calls @rand
// UNSEEN: error: a custom rule of @solve may change primal memory through @solve

int printf(const char *, ...), rand(void), enzyme_width;
void __enzyme_fwddiff(void *, ...);

double last_tangent;
void square(double *x) { *x *= *x; }
void square_rule(double *x, double *dx) { last_tangent = *dx *= 2 * *x, square(x); }
void *__enzyme_register_derivative_square[] = {square, square_rule};

void noisy(double *x) { *x *= rand() >= 0; }
void noisy_rule(double *x, double *dx) { int k = rand(); *x *= k, *dx *= k; }
void *__enzyme_register_derivative_noisy[] = {noisy, noisy_rule};

void solve(double *x);
void solve_rule(double *x, double *dx) { solve(x), solve(dx); }
void *__enzyme_register_derivative_solve[] = {solve, solve_rule};

void f(double *x) { CALLED(x); }
int main(void) {
  double x = 3, a = 1, b = 2;
  __enzyme_fwddiff(f, enzyme_width, 2, &x, &a, &b);
  printf("%g %g %g\n", x, a, b);
}
