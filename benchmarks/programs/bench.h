// What a benchmark program defines, and what the harness offers it. The harness is compiled apart,
// so that sizes and data are run-time values to both tools.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Each program defines these three. Only the last two are timed.
void setup(const int *size);
double primal(void);
void derivative(void);

// Random data that is the same in every run.
double *uniform(long count, double low, double high);
int *uniform_indices(long count, int bound);
double *zeros(long count);

// Memory that derivative() fills. It is cleared before each call and compared between the tools.
double *derivatives(long count);

// As derivatives(), for the gradient of primal(), which is also checked against finite differences.
double *gradient_for(double *parameters, long count);

extern int enzyme_const, enzyme_dup, enzyme_dupv, enzyme_width;
void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);
double __enzyme_fwddiff_scalar(void *, ...);
void *__enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);

#ifdef __cplusplus
}
#endif
