/* Probabilistic programs: sites, and the traces that record them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "markers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A random choice, for `T sampler(parameters...)` and `double logpdf(parameters..., T value)`.
 * The operands have exactly the types of the parameters. For another T, declare a variant with a suffix. */
double __enzyme_sample(void *sampler, void *logpdf, const char *address, ...);
int __enzyme_sample_int(void *sampler, void *logpdf, const char *address, ...);

/* Scores a given value, and returns it. */
double __enzyme_observe(double value, void *logpdf, const char *address, ...);
int __enzyme_observe_int(int value, void *logpdf, const char *address, ...);
void __enzyme_observe_pointer(const void *value, void *logpdf, const char *address, ...);

/* Adds a computed value to the trace and to the draws. */
double __enzyme_record(const char *address, double value);
#define RECORD __enzyme_record

/* AT("w", 1, 2) is the address "w[1,2]". It lasts until it is evaluated again or its function returns. */
const char *__enzyme_address(const char *name, ...);
#define AT __enzyme_address

/* SHAPE(x, rows, columns) tells enzympy-infer what the data must hold for a pointer or an unsized array.
 * The kind of its elements is 0 for floats, 1 for signed integers and 2 for unsigned ones. */
void __enzyme_shape(const char *name, int element_bytes, int kind, ...);
#define ENZYMPY_KIND(type) (((type)0.5 != 0.5) + ((type)-1 > (type)0))
#define SHAPE(array, ...) \
  __enzyme_shape(#array, sizeof *(array), ENZYMPY_KIND(__typeof__(*(array))), __VA_ARGS__)

/* Supports. Put one after the parameters of a site; those of the second row are followed by their bounds. */
extern int enzyme_real, enzyme_positive, enzyme_unit_interval, enzyme_discrete;
extern int enzyme_interval, enzyme_greater_than, enzyme_less_than;

/* Or give one to a log density: ENZYMPY_SUPPORT("positive"), ENZYMPY_SUPPORT("interval(0, $2)"). */
#define ENZYMPY_SUPPORT(support) __attribute__((annotate("enzyme_support=" support)))

/* Keeps the compiler from dissolving a function, so that each call of it has addresses of its own. */
#define ENZYMPY_NESTED __attribute__((noinline, disable_tail_calls))

/* Running a model: the function, its arguments, and markers that are each followed by their operands. */
double __enzyme_trace(void *, ...);
double __enzyme_condition(void *, ...);
double __enzyme_likelihood(void *, ...);
extern int enzyme_trace, enzyme_duptrace, enzyme_observations, enzyme_likelihood, enzyme_duplikelihood;
extern int enzyme_interface, enzyme_active_rand_var;

/* The default trace. Asking for an address that it lacks stops the program. */
typedef struct enzympy_trace enzympy_trace;
enzympy_trace *enzympy_trace_new(void);
void enzympy_trace_free(enzympy_trace *);
void enzympy_trace_print(const enzympy_trace *);
bool enzympy_trace_has(const enzympy_trace *, const char *address);
double enzympy_trace_get(const enzympy_trace *, const char *address);
void enzympy_trace_set(enzympy_trace *, const char *address, double value);
double enzympy_trace_score(const enzympy_trace *, const char *address);
double enzympy_trace_gradient(const enzympy_trace *, const char *address);
double enzympy_trace_weight(const enzympy_trace *);

/* The trace of a nested call, or null. It belongs to the outer trace, as does one that is added. */
enzympy_trace *enzympy_trace_call(const enzympy_trace *, const char *address);
void enzympy_trace_add_call(enzympy_trace *, const char *address, enzympy_trace *inner);

/* Random state is one word, which any number may start. Samplers draw from that of their thread. */
typedef uint64_t enzympy_random;
enzympy_random enzympy_random_split(enzympy_random state, uint64_t index);
void enzympy_random_seed(enzympy_random state);
double enzympy_random_uniform(void); /* On [0, 1). */
double enzympy_random_normal(void);

#ifdef __cplusplus
}
#endif
