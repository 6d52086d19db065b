/* Distributions. Each has four functions, such as:
 *
 *   double sample_normal(address, mean, sd);            a site that is drawn
 *   double observe_normal(address, value, mean, sd);    a site that is given
 *   double enzympy_normal_sample(mean, sd);
 *   double enzympy_normal_logpdf(mean, sd, value);
 *
 * A log density is -inf outside the support, and NaN if the parameters are invalid. None branches, so
 * that loops over them vectorise and their constant parts can be hoisted.
 */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "trace.h"

/* The sites in such a function count as its caller's. */
#define ENZYMPY_PART static inline __attribute__((always_inline))

#define ENZYMPY_LIST(...) __VA_ARGS__

/* Defines sample_NAME and observe_NAME, whose prototypes convert their arguments. */
#define ENZYMPY_SITES(T, suffix, name, parameters, arguments)                                                \
  ENZYMPY_PART T sample_##name(const char *address, ENZYMPY_LIST parameters) {                               \
    return __enzyme_sample##suffix((void *)enzympy_##name##_sample, (void *)enzympy_##name##_logpdf,         \
                                   address, ENZYMPY_LIST arguments);                                         \
  }                                                                                                          \
  ENZYMPY_PART T observe_##name(const char *address, T value, ENZYMPY_LIST parameters) {                     \
    __enzyme_observe##suffix(value, (void *)enzympy_##name##_logpdf, address, ENZYMPY_LIST arguments);       \
    return value;                                                                                            \
  }

#define ENZYMPY_PI 3.14159265358979323846
#define ENZYMPY_LOG_2 0.69314718055994530942
#define ENZYMPY_HALF_LOG_2PI 0.91893853320467274178

static inline double enzympy_within(bool supported, double score) { return score + (supported ? 0 : -HUGE_VAL); }
static inline double enzympy_given(bool valid, double score) { return score + (valid ? 0 : (double)NAN); }

/* a log(x) and a log(1 - x), which are 0 if a is. */
static inline double enzympy_xlogy(double a, double x) { return a * log(((a == 0) & (x <= 0)) ? 1 : x); }
static inline double enzympy_xlog1my(double a, double x) { return a * log1p(((a == 0) & (x >= 1)) ? 0 : -x); }

/* log(1 / (1 + exp(-x))). Both halves make the same choice, so the slope at 0 is right. */
static inline double enzympy_log_logistic(double x) {
  double below = x > 0 ? 0 : x, away = x > 0 ? -x : x;
  return below - log1p(exp(away));
}

static inline double enzympy_log_choose(double n, double k) {
  return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

/* Continuous */

static inline double enzympy_uniform_sample(double low, double high) {
  return low + (high - low) * enzympy_random_uniform();
}
ENZYMPY_SUPPORT("interval($1, $2)")
static inline double enzympy_uniform_logpdf(double low, double high, double x) {
  return enzympy_within((x >= low) & (x <= high), -log(high - low));
}
ENZYMPY_SITES(double, , uniform, (double low, double high), (low, high))

static inline double enzympy_normal_sample(double mean, double sd) { return mean + sd * enzympy_random_normal(); }
static inline double enzympy_normal_logpdf(double mean, double sd, double x) {
  double z = (x - mean) * (1 / sd);
  return -0.5 * z * z - (log(sd) + ENZYMPY_HALF_LOG_2PI);
}
ENZYMPY_SITES(double, , normal, (double mean, double sd), (mean, sd))

static inline double enzympy_half_normal_sample(double sd) { return fabs(enzympy_normal_sample(0, sd)); }
ENZYMPY_SUPPORT("positive")
static inline double enzympy_half_normal_logpdf(double sd, double x) {
  return enzympy_within(x >= 0, enzympy_normal_logpdf(0, sd, x) + ENZYMPY_LOG_2);
}
ENZYMPY_SITES(double, , half_normal, (double sd), (sd))

static inline double enzympy_lognormal_sample(double mean, double sd) { return exp(enzympy_normal_sample(mean, sd)); }
ENZYMPY_SUPPORT("positive")
static inline double enzympy_lognormal_logpdf(double mean, double sd, double x) {
  double log_x = log(x <= 0 ? 1 : x);
  return enzympy_within(x > 0, enzympy_normal_logpdf(mean, sd, log_x) - log_x);
}
ENZYMPY_SITES(double, , lognormal, (double mean, double sd), (mean, sd))

static inline double enzympy_exponential_sample(double rate) { return -log1p(-enzympy_random_uniform()) / rate; }
ENZYMPY_SUPPORT("positive")
static inline double enzympy_exponential_logpdf(double rate, double x) {
  return enzympy_within(x >= 0, log(rate) - rate * x);
}
ENZYMPY_SITES(double, , exponential, (double rate), (rate))

/* The logarithm of a draw with rate 1, by Marsaglia and Tsang's method. The draw itself may underflow. */
static inline double enzympy_log_gamma_draw(double shape) {
  if (!(shape > 0 && shape < HUGE_VAL)) return NAN;
  double boost = shape < 1 ? -enzympy_exponential_sample(shape) : 0, d = shape + (shape < 1) - 1.0 / 3;
  for (;;) {
    double z = enzympy_random_normal(), root = 1 + z / sqrt(9 * d), cube = root * root * root;
    if (root > 0 && -enzympy_exponential_sample(1) < 0.5 * z * z + d * (1 - cube + log(cube)))
      return log(d * cube) + boost;
  }
}
static inline double enzympy_gamma_sample(double shape, double rate) {
  return exp(enzympy_log_gamma_draw(shape)) / rate;
}
ENZYMPY_SUPPORT("positive")
static inline double enzympy_gamma_logpdf(double shape, double rate, double x) {
  double scale = enzympy_given(shape > 0, shape * log(rate) - lgamma(shape));
  return enzympy_within(x >= 0, scale + enzympy_xlogy(shape - 1, x < 0 ? 1 : x) - rate * x);
}
ENZYMPY_SITES(double, , gamma, (double shape, double rate), (shape, rate))

static inline double enzympy_beta_sample(double a, double b) {
  double first = enzympy_log_gamma_draw(a);
  return 1 / (1 + exp(enzympy_log_gamma_draw(b) - first));
}
ENZYMPY_SUPPORT("unit_interval")
static inline double enzympy_beta_logpdf(double a, double b, double x) {
  bool supported = (x >= 0) & (x <= 1);
  double scale = enzympy_given((a > 0) & (b > 0), lgamma(a + b) - lgamma(a) - lgamma(b)), p = supported ? x : 0.5;
  return enzympy_within(supported, scale + enzympy_xlogy(a - 1, p) + enzympy_xlog1my(b - 1, p));
}
ENZYMPY_SITES(double, , beta, (double a, double b), (a, b))

static inline double enzympy_student_t_sample(double freedom, double location, double scale) {
  double precision = enzympy_gamma_sample(freedom / 2, freedom / 2);
  return enzympy_normal_sample(location, scale / sqrt(precision));
}
static inline double enzympy_student_t_logpdf(double freedom, double location, double scale, double x) {
  double z = (x - location) * (1 / scale), power = (freedom + 1) / 2;
  double peak = lgamma(power) - lgamma(freedom / 2) - 0.5 * log(ENZYMPY_PI * freedom) - log(scale);
  return peak - power * log1p(z * z * (1 / freedom));
}
ENZYMPY_SITES(double, , student_t, (double freedom, double location, double scale), (freedom, location, scale))

static inline double enzympy_cauchy_sample(double location, double scale) {
  return location + scale * tan(ENZYMPY_PI * (enzympy_random_uniform() - 0.5));
}
static inline double enzympy_cauchy_logpdf(double location, double scale, double x) {
  double z = (x - location) * (1 / scale);
  return -log(ENZYMPY_PI * scale) - log1p(z * z);
}
ENZYMPY_SITES(double, , cauchy, (double location, double scale), (location, scale))

static inline double enzympy_half_cauchy_sample(double scale) { return fabs(enzympy_cauchy_sample(0, scale)); }
ENZYMPY_SUPPORT("positive")
static inline double enzympy_half_cauchy_logpdf(double scale, double x) {
  return enzympy_within(x >= 0, enzympy_cauchy_logpdf(0, scale, x) + ENZYMPY_LOG_2);
}
ENZYMPY_SITES(double, , half_cauchy, (double scale), (scale))

/* Discrete */

static inline int enzympy_bernoulli_sample(double p) { return enzympy_random_uniform() < p; }
static inline double enzympy_bernoulli_logpdf(double p, int k) {
  return enzympy_within((unsigned)k <= 1, enzympy_given((p >= 0) & (p <= 1), log(k ? p : 1 - p)));
}
ENZYMPY_SITES(int, _int, bernoulli, (double p), (p))

static inline int enzympy_bernoulli_logit_sample(double logit) {
  return enzympy_bernoulli_sample(1 / (1 + exp(-logit)));
}
static inline double enzympy_bernoulli_logit_logpdf(double logit, int k) {
  return enzympy_within((unsigned)k <= 1, enzympy_log_logistic(k ? logit : -logit));
}
ENZYMPY_SITES(int, _int, bernoulli_logit, (double logit), (logit))

/* The median of n uniform draws has a beta distribution, which halves the trials that are left to make. */
static inline int enzympy_binomial_sample(int n, double p) {
  int successes = 0;
  while (n > 16) {
    int rank = n / 2 + 1;
    double median = enzympy_beta_sample(rank, n - rank + 1);
    if (median < p) successes += rank, n -= rank, p = (p - median) / (1 - median);
    else n = rank - 1, p /= median;
  }
  for (; n > 0; n--) successes += enzympy_bernoulli_sample(p);
  return successes;
}
static inline double enzympy_binomial_logpdf(int n, double p, int k) {
  bool supported = (k >= 0) & (k <= n);
  double hits = supported ? k : 0, ways = enzympy_within(supported, enzympy_log_choose(n, hits));
  return enzympy_given((p >= 0) & (p <= 1), ways + enzympy_xlogy(hits, p) + enzympy_xlog1my(n - hits, p));
}
ENZYMPY_SITES(int, _int, binomial, (int n, double p), (n, p))

static inline int enzympy_binomial_logit_sample(int n, double logit) {
  return enzympy_binomial_sample(n, 1 / (1 + exp(-logit)));
}
static inline double enzympy_binomial_logit_logpdf(int n, double logit, int k) {
  double away = logit > 0 ? -logit : logit, unlikely = logit > 0 ? n - k : k;
  return enzympy_within((k >= 0) & (k <= n), enzympy_log_choose(n, k)) + unlikely * away - n * log1p(exp(away));
}
ENZYMPY_SITES(int, _int, binomial_logit, (int n, double logit), (n, logit))

/* The time of an event has a gamma distribution, which skips most of them. A count saturates at INT32_MAX. */
static inline int enzympy_poisson_sample(double rate) {
  if (!(rate < 2e9)) return INT32_MAX;
  int events = 0;
  while (rate > 16) {
    int skipped = (int)(rate * 0.875);
    double time = enzympy_gamma_sample(skipped, 1);
    if (time > rate) return events + enzympy_binomial_sample(skipped - 1, rate / time);
    events += skipped, rate -= time;
  }
  while ((rate -= enzympy_exponential_sample(1)) > 0) events++;
  return events;
}
static inline double enzympy_poisson_logpdf(double rate, int k) {
  double count = k < 0 ? 0 : k;
  return enzympy_given(rate >= 0, enzympy_xlogy(count, rate) - rate + enzympy_within(k >= 0, -lgamma(count + 1)));
}
ENZYMPY_SITES(int, _int, poisson, (double rate), (rate))

/* A number from 0 to n - 1, in proportion to the weights. */
static inline double enzympy_total_weight(int n, const double *weights) {
  double total = 0;
  for (int i = 0; i < n; i++) total += enzympy_given(weights[i] >= 0, weights[i]);
  return total;
}
static inline int enzympy_categorical_sample(int n, const double *weights) {
  double rest = enzympy_random_uniform() * enzympy_total_weight(n, weights);
  int k = 0;
  while (k < n - 1 && (rest -= weights[k]) >= 0) k++;
  return k;
}
static inline double enzympy_categorical_logpdf(int n, const double *weights, int k) {
  return k >= 0 && k < n ? log(weights[k] / enzympy_total_weight(n, weights)) : -HUGE_VAL;
}
ENZYMPY_SITES(int, _int, categorical, (int n, const double *weights), (n, weights))

/* Multivariate normal. The n x n covariance goes row by row, and only its lower triangle is read. */

/* The lower Cholesky factor, followed by room for n more numbers. The caller frees it. */
static inline double *enzympy_cholesky(int n, const double *covariance) {
  size_t size = n > 0 ? (size_t)n : 0;
  double *factor = (double *)malloc((size * size + size + 1) * sizeof(double));
  if (!factor) abort();
  for (size_t j = 0; j < size; j++) {
    double *above = factor + j * size, pivot = covariance[j * size + j];
    for (size_t k = 0; k < j; k++) pivot -= above[k] * above[k];
    above[j] = sqrt(pivot);
    double scale = 1 / above[j];
    for (size_t i = j + 1; i < size; i++) {
      double rest = covariance[i * size + j];
      for (size_t k = 0; k < j; k++) rest -= factor[i * size + k] * above[k];
      factor[i * size + j] = rest * scale;
    }
  }
  return factor;
}

/* Runs `step` for each element x[i], with its `centre` and `sd` given those before it. */
#define ENZYMPY_CONDITIONALS(step)                                                   \
  double *factor = enzympy_cholesky(n, covariance), *white = factor + (size_t)n * n; \
  for (int i = 0; i < n; i++) {                                                      \
    const double *row = factor + (size_t)i * n;                                      \
    double centre = mean[i], sd = row[i];                                            \
    for (int k = 0; k < i; k++) centre += row[k] * white[k];                         \
    step;                                                                            \
    white[i] = (x[i] - centre) * (1 / sd);                                           \
  }                                                                                  \
  free(factor)

static inline void enzympy_multi_normal_sample(int n, const double *mean, const double *covariance, double *x) {
  ENZYMPY_CONDITIONALS(x[i] = enzympy_normal_sample(centre, sd));
}
static inline double enzympy_multi_normal_logpdf(int n, const double *mean, const double *covariance,
                                                 const double *x) {
  double score = 0;
  ENZYMPY_CONDITIONALS(score += enzympy_normal_logpdf(centre, sd, x[i]));
  return score;
}

/* Fills x. Each element is a site of its own: address[0], address[1], ... */
ENZYMPY_PART void sample_multi_normal(const char *address, double *x, int n, const double *mean,
                                      const double *covariance) {
  ENZYMPY_CONDITIONALS(x[i] = sample_normal(AT(address, i), centre, sd));
}
ENZYMPY_PART void observe_multi_normal(const char *address, const double *x, int n, const double *mean,
                                       const double *covariance) {
  __enzyme_observe_pointer(x, (void *)enzympy_multi_normal_logpdf, address, n, mean, covariance);
}
