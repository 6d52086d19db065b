// The samplers from compiled code, against closed forms, and simulation-based calibration.
#include <enzyme/inference.h>
#include <pthread.h>

#include "expect.h"

// Its sites differ from run to run. P(two | y) follows from the two marginal likelihoods.
void parts(double y) {
  double sum = sample_normal("a", 0, 1);
  if (sample_bernoulli("two", 0.3)) sum += sample_normal("b", 1, 2);
  observe_normal("y", y, sum, 1);
}

static void check_metropolis_hastings(void) {
  enzympy_random state = 1;
  enzympy_trace *trace = enzympy_trace_new();
  double two = 0, steps = 60000, odds = 3.0 / 7 * exp(enzympy_normal_logpdf(1, sqrt(6), 2) - enzympy_normal_logpdf(0, sqrt(2), 2));
  __enzyme_simulate((void *)parts, &state, trace, 2.0);
  for (int i = 0; i < steps; i++) {
    __enzyme_mh((void *)parts, &state, trace, i % 3 == 0 ? "a" : i % 3 == 1 ? "b" : "two", 2.0);
    two += enzympy_trace_get(trace, "two") / steps;
  }
  NEAR(two, odds / (1 + odds), 0.025);

  // Against the scores of the old data, every proposal would be refused.
  int accepted = 0;
  for (int i = 0; i < 100; i++) accepted += __enzyme_mh((void *)parts, &state, trace, "a", -40.0);
  EXPECT(accepted > 0, 1);
  enzympy_trace_free(trace);
}

double ridge(const double *x, int n, double width) {
  double across = (x[0] - x[1]) / width, along = x[0] + x[1] - n;
  return -(across * across + along * along) / 2;
}

static void *sample_ridge(void *settings) { return __enzyme_infer_density((void *)ridge, settings, 2, 0.02); }

static double mean_of(const enzympy_draws *draws, const char *name, int power) {
  double sum = 0;
  for (int i = 0; i < draws->count; i++) sum += pow(draws->values[i * draws->columns + enzympy_draws_column(draws, name)], power);
  return sum / draws->count;
}

static void check_a_plain_density_on_threads(void) {
  enzympy_settings settings[3] = {enzympy_default_settings(), enzympy_default_settings(), enzympy_default_settings()};
  enzympy_draws *draws[3];
  pthread_t threads[3];
  settings[1].dense_mass = settings[2].dense_mass = settings[2].hmc = 1;
  for (int i = 0; i < 3; i++) settings[i].draws = 20000, pthread_create(threads + i, 0, sample_ridge, settings + i);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], (void **)(draws + i));
  EXPECT(mean_of(draws[1], "n_leapfrog__", 1) < mean_of(draws[0], "n_leapfrog__", 1) / 5, 1);
  for (int i = 0; i < 3; i++) {
    NEAR(mean_of(draws[i], "x[0]", 1), 1, 0.04), NEAR(mean_of(draws[i], "x[1]", 2), 1.25, 0.08);
    enzympy_draws_free(draws[i]);
  }
}

enum { GROUPS = 4, TRIALS = 400, BINS = 10, THINNING = 20 };

// With no data, it draws them.
void groups(const double *y) {
  double mu = sample_normal("mu", 0, 2), tau = sample_half_normal("tau", 1), noise = sample_gamma("noise", 8, 8);
  for (int j = 0; j < GROUPS; j++) {
    double theta = RECORD(AT("theta", j), mu + tau * sample_normal(AT("eta", j), 0, 1));
    if (y) observe_normal("y", y[j], theta, noise);
    else sample_normal(AT("y", j), theta, noise);
  }
}

// If the posterior is right, the rank of the true value among its draws is uniform.
static void check_calibration(void) {
  const char *names[] = {"mu", "tau", "noise", "theta[2]"};
  int counts[4][BINS] = {0};
  enzympy_trace *truth = enzympy_trace_new();
  enzympy_settings settings = enzympy_default_settings();
  settings.warmup = 200, settings.draws = (BINS - 1) * THINNING;
  for (; settings.chain < TRIALS; settings.chain++) {
    enzympy_random state = enzympy_random_split(5, settings.chain);
    double y[GROUPS];
    __enzyme_simulate((void *)groups, &state, truth, (double *)0);
    for (int j = 0; j < GROUPS; j++) y[j] = enzympy_trace_get(truth, AT("y", j));
    enzympy_draws *draws = __enzyme_infer((void *)groups, &settings, y);
    for (int k = 0; k < 4; k++) {
      int rank = 0, column = enzympy_draws_column(draws, names[k]);
      for (int i = 0; i < draws->count; i += THINNING)
        rank += draws->values[i * draws->columns + column] < enzympy_trace_get(truth, names[k]);
      counts[k][rank]++;
    }
    enzympy_draws_free(draws);
  }
  for (int k = 0; k < 4; k++) {
    double chi_square = 0;
    for (int bin = 0; bin < BINS; bin++) chi_square += pow(counts[k][bin] - TRIALS / BINS, 2) / (TRIALS / BINS);
    NEAR(chi_square, 0, 27.9);  // Exceeded once in a thousand, with nine degrees of freedom.
  }
  enzympy_trace_free(truth);
}

int main(void) {
  check_metropolis_hastings();
  check_a_plain_density_on_threads();
  check_calibration();
  return failures;
}
