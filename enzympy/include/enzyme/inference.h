/* Inference from compiled code. Each call takes the model, some pointers, and then the model's arguments. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "distributions.h"

#ifdef __cplusplus
extern "C" {
#endif

/* These replace what `trace` holds, and return its weight: the joint log density. A selection lists
 * addresses, with spaces between them. One without indices stands for all its elements. */
double __enzyme_simulate(void *model, enzympy_random *, enzympy_trace *trace, ...);
double __enzyme_generate(void *model, enzympy_random *, enzympy_trace *trace, const enzympy_trace *fixed, ...);
double __enzyme_regenerate(void *model, enzympy_random *, enzympy_trace *trace, const enzympy_trace *old,
                           const char *selection, ...);

/* One Metropolis-Hastings step, which proposes by regenerate. Returns whether it was accepted. */
bool __enzyme_mh(void *model, enzympy_random *, enzympy_trace *trace, const char *selection, ...);

typedef struct {
  int64_t seed, chain; /* Chains with one seed and different numbers are independent. */
  int64_t warmup, draws;
  int64_t hmc;       /* Trajectories of a fixed length, and not NUTS. */
  int64_t max_depth; /* A trajectory has at most 2^max_depth steps. */
  int64_t adapt_step_size, adapt_mass, dense_mass;
  double step_size, target_accept, trajectory_length, max_energy_error;
} enzympy_settings;

static inline enzympy_settings enzympy_default_settings(void) {
  enzympy_settings settings = {0, 0, 1000, 1000, 0, 10, 1, 1, 0, 1.0, 0.8, 1.5, 1000.0};
  return settings;
}

/* A row for each draw. The columns are seven statistics, and then the sites. */
typedef struct {
  int64_t count, columns;
  char **names;
  double *values;
} enzympy_draws;

/* One chain of NUTS or HMC. Several threads may run one each. */
enzympy_draws *__enzyme_infer(void *model, const enzympy_settings *, ...);

/* The same for `double f(const double *x, int n, ...)`, given n and the rest. The sites are x[0], x[1], ... */
enzympy_draws *__enzyme_infer_density(void *f, const enzympy_settings *, ...);

#ifdef __cplusplus
}
#endif

/* The number of a column, or -1. */
static inline int64_t enzympy_draws_column(const enzympy_draws *draws, const char *name) {
  for (int64_t column = 0; column < draws->columns; column++)
    if (!strcmp(draws->names[column], name)) return column;
  return -1;
}

static inline void enzympy_draws_free(enzympy_draws *draws) {
  for (int64_t column = 0; column < draws->columns; column++) free(draws->names[column]);
  free(draws->names);
  free(draws->values);
  free(draws);
}
