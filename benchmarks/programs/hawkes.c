// Log likelihood of events in several streams that excite one another, with exponentially fading memory.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

static double likelihood(int streams, const double *base, const double *influence, const double *decay,
                         int events, const double *gap, const int *stream) {
  double *memory = calloc(streams, sizeof *memory), *reach = calloc(streams, sizeof *reach), total = 0;
  for (int i = 0; i < streams; i++)
    for (int j = 0; j < streams; j++) reach[j] += influence[i * streams + j];
  for (int e = 0; e < events; e++) {
    int k = stream[e];
    double intensity = base[k];
    for (int j = 0; j < streams; j++) {
      double faded = memory[j] * exp(-decay[j] * gap[e]);
      total -= base[j] * gap[e] + reach[j] * (memory[j] - faded) / decay[j];
      intensity += influence[k * streams + j] * faded;
      memory[j] = faded;
    }
    total += log(intensity);
    memory[k] += decay[k];
  }
  free(memory), free(reach);
  return total;
}

static int streams, events, *stream;
static double *base, *d_base, *influence, *d_influence, *decay, *d_decay, *gap;

void setup(const int *size) {
  streams = size[0], events = size[1];
  base = uniform(streams, 0.1, 0.3), d_base = gradient_for(base, streams);
  influence = uniform(streams * streams, 0, 0.1), d_influence = gradient_for(influence, streams * streams);
  decay = uniform(streams, 0.5, 2), d_decay = gradient_for(decay, streams);
  gap = uniform(events, 0.01, 0.8), stream = uniform_indices(events, streams);
}

double primal(void) { return likelihood(streams, base, influence, decay, events, gap, stream); }

void derivative(void) {
  __enzyme_autodiff((void *)likelihood, streams, enzyme_dup, base, d_base, enzyme_dup, influence, d_influence,
                    enzyme_dup, decay, d_decay, events, enzyme_const, gap, enzyme_const, stream);
}
