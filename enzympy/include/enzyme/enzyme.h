/* The entry points for C. For another result type, declare a variant with a suffix:
 *
 *   typedef struct { double dx, dy; } Pair;
 *   Pair __enzyme_autodiff_pair(void *, ...);
 */
#pragma once

#include <stddef.h>

#include "helpers.h"
#include "markers.h"

#ifdef __cplusplus
extern "C" {
#endif

double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
double __enzyme_error_estimate(void *, ...);

/* Split mode. This __enzyme_augmentfwd is for a void function, or for use with enzyme_noret. */
void *__enzyme_augmentfwd(void *, ...);
double __enzyme_reverse(void *, ...);
double __enzyme_fwdsplit(void *, ...);
size_t __enzyme_augmentsize(void *, ...);

double __enzyme_ignore_derivatives(double);

/* In the body of a loop: checkpoint it once the tape has this many bytes. */
void __enzyme_checkpoint(long bytes);

/* The first `bytes` bytes at p hold values of this type. */
void __enzyme_double(const void *p, long bytes);
void __enzyme_float(const void *p, long bytes);
void __enzyme_integer(const void *p, long bytes);
void __enzyme_pointer(const void *p, long bytes);

#ifdef __cplusplus
}
#endif

/* `noinline` keeps the compiler from dissolving the function before enzympy sees it. */
#define ENZYMPY_INACTIVE __attribute__((noinline, annotate("enzyme_inactive")))
#define ENZYMPY_FUNCTION_LIKE(name) __attribute__((noinline, annotate("enzyme_function_like=" name)))
