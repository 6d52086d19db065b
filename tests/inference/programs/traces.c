// The default trace: recording, replaying, nested calls, and gradients against closed forms.
#include <enzyme/inference.h>
#include <stdio.h>

#include "expect.h"

#define NORMAL enzympy_normal_logpdf

ENZYMPY_NESTED double noise(double centre) { return sample_normal("e", centre, 2); }

double model(double a, const double *y, int n) {
  double mu = sample_normal("mu", a, 1), last = mu;
  for (int i = 0; i < n; i++) observe_normal(AT("y", i), y[i], last = noise(last), 1);
  return RECORD("square", mu * mu);
}

ENZYMPY_NESTED int geometric(double p) { return sample_bernoulli("stop", p) ? 0 : 1 + geometric(p); }

static float coin_sample(float p, short sides) { return p * sides; }
static double coin_logpdf(float p, short sides, float x) { return -x * p * sides; }
float __enzyme_sample_float(void *, void *, const char *, ...);
float narrow(void) { return __enzyme_sample_float((void *)coin_sample, (void *)coin_logpdf, "f", 0.5f, 3); }

double scaled(double *x) {
  double v = sample_normal("v", x[0], 1);
  x[0] *= 2;  // Must happen once.
  observe_normal("w", 3, v * x[0], 1);
  return 0;
}

static const double y[2] = {0.5, -1};

static enzympy_trace *inner(enzympy_trace *t, int i) {
  return enzympy_trace_call(t, i ? ".noise#2" : ".noise");
}

int main(void) {
  enzympy_random_seed(7);
  double plain = model(1, y, 2), total = 10;
  enzympy_trace *t = enzympy_trace_new();
  enzympy_random_seed(7);
  EXPECT(__enzyme_trace((void *)model, 1.0, enzyme_const, y, 2, enzyme_trace, t, enzyme_likelihood, &total), plain);
  double mu = enzympy_trace_get(t, "mu"), e0 = enzympy_trace_get(inner(t, 0), "e");
  double e1 = enzympy_trace_get(inner(t, 1), "e");
  double joint = NORMAL(1, 1, mu) + NORMAL(mu, 2, e0) + NORMAL(e0, 2, e1) + NORMAL(e0, 1, y[0]) + NORMAL(e1, 1, y[1]);
  EXPECT(total, 10 + joint), EXPECT(enzympy_trace_weight(t), joint);
  EXPECT(enzympy_trace_get(t, "square"), mu * mu), EXPECT(enzympy_trace_score(t, "y[1]"), NORMAL(e1, 1, y[1]));

  total = 0, enzympy_random_seed(7);
  EXPECT(__enzyme_likelihood((void *)model, 1.0, y, 2, enzyme_likelihood, &total), plain), EXPECT(total, joint);

  // The target is the sum of the scores and of the result.
  enzympy_trace *g = enzympy_trace_new();
  double by_a = __enzyme_condition((void *)model, 1.0, enzyme_const, y, 2, enzyme_observations, t, enzyme_duptrace, g);
  EXPECT(by_a, mu - 1), EXPECT(enzympy_trace_weight(g), joint);
  EXPECT(enzympy_trace_gradient(g, "mu"), 1 - mu + (e0 - mu) / 4 + 2 * mu);
  EXPECT(enzympy_trace_gradient(inner(g, 0), "e"), (mu - e0) / 4 + (e1 - e0) / 4 + y[0] - e0);
  EXPECT(enzympy_trace_gradient(inner(g, 1), "e"), (e0 - e1) / 4 + y[1] - e1);

  enzympy_trace *h = enzympy_trace_new();
  double seed = 3;
  total = 0;
  by_a = __enzyme_condition((void *)model, 1.0, enzyme_const, y, 2, enzyme_observations, t, enzyme_trace, h,
                            enzyme_duplikelihood, &total, &seed, enzyme_active_rand_var, "mu");
  EXPECT(by_a, 3 * (mu - 1)), EXPECT(seed, 3), EXPECT(total, joint);
  EXPECT(enzympy_trace_gradient(h, "mu"), 3 * (1 - mu) + 2 * mu);

  enzympy_trace *fixed = enzympy_trace_new(), *s = enzympy_trace_new();
  double x = 0.25, dx = 0;
  enzympy_trace_set(fixed, "v", 2);
  __enzyme_condition((void *)scaled, &x, &dx, enzyme_observations, fixed, enzyme_duptrace, s);
  EXPECT(x, 0.5), EXPECT(dx, 1.75 + 2 * 4), EXPECT(enzympy_trace_gradient(s, "v"), -1.75 + 2 * 0.5);

  // simulate, generate and regenerate
  enzympy_random state = 1, same = 1;
  double weight = __enzyme_simulate((void *)model, &state, t, 1.0, y, 2);
  EXPECT(weight, enzympy_trace_weight(t)), EXPECT(__enzyme_simulate((void *)model, &same, g, 1.0, y, 2), weight);
  EXPECT(state == same && state != 1, 1), EXPECT(enzympy_random_split(1, 0) != enzympy_random_split(1, 1), 1);
  mu = enzympy_trace_get(t, "mu"), e1 = enzympy_trace_get(inner(t, 1), "e");
  __enzyme_regenerate((void *)model, &state, t, t, "other mu", 1.0, y, 2);
  EXPECT(enzympy_trace_get(t, "mu") != mu, 1), EXPECT(enzympy_trace_get(inner(t, 1), "e"), e1);
  enzympy_trace_set(fixed, "mu", 4);
  weight = __enzyme_generate((void *)model, &state, t, fixed, 1.0, y, 0);
  EXPECT(weight, NORMAL(1, 1, 4)), EXPECT(enzympy_trace_get(t, "square"), 16);
  EXPECT(__enzyme_simulate((void *)narrow, &state, t), -2.25), EXPECT(enzympy_trace_get(t, "f"), 1.5);

  // Recursion: a replay gives the same count.
  int __enzyme_trace_int(void *, ...), __enzyme_condition_int(void *, ...), longest = 0;
  for (int run = 0; run < 20; run++) {
    enzympy_trace *first = enzympy_trace_new(), *second = enzympy_trace_new();
    int count = __enzyme_trace_int((void *)geometric, 0.3, enzyme_trace, first);
    EXPECT(__enzyme_condition_int((void *)geometric, 0.3, enzyme_observations, first, enzyme_trace, second), count);
    EXPECT(enzympy_trace_weight(second), count * log(0.7) + log(0.3));
    longest = count > longest ? count : longest;
    enzympy_trace_free(first), enzympy_trace_free(second);
  }
  EXPECT(longest > 2, 1);
  enzympy_trace_print(s);
  enzympy_trace_free(t), enzympy_trace_free(g), enzympy_trace_free(h), enzympy_trace_free(s), enzympy_trace_free(fixed);
  return failures;
}
