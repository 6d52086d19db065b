// Independent parts whose posteriors have closed forms: one for each support and each way to declare it.
#include <enzyme/distributions.h>

static double own_sample(double shift) { return shift + enzympy_gamma_sample(3, 2); }
ENZYMPY_SUPPORT("greater_than($1)")
static double own_logpdf(double shift, double x) { return 2 * log(x - shift) - 2 * (x - shift); }

static double mirrored_sample(void) { return 2 - enzympy_exponential_sample(1); }
static double mirrored_logpdf(double x) { return x - 2; }

ENZYMPY_NESTED double nested(double centre) { return sample_normal("nested", centre, 1); }

void conjugate(void) {
  observe_normal("a", 3, sample_normal("real", 1, 2), 2);
  observe_poisson("b", 4, sample_gamma("positive", 2, 1));
  observe_binomial("c", 3, 10, sample_beta("unit", 2, 2));
  observe_bernoulli("d", 1, (sample_uniform("interval", -2, 6) + 2) / 8);
  observe_poisson("e", 1, __enzyme_sample((void *)own_sample, (void *)own_logpdf, "greater", 5.0) - 5);
  observe_poisson("f", 2, 2 - __enzyme_sample((void *)mirrored_sample, (void *)mirrored_logpdf, "less", enzyme_less_than, 2));
  __enzyme_sample((void *)enzympy_normal_sample, (void *)enzympy_normal_logpdf, "cut", 0.0, 1.0, enzyme_interval, -1, 0.5);
  sample_uniform("moving", 0, sample_gamma("bound", 2, 1));
  nested(-3), nested(3);
  double x[2], mean[] = {1, 2}, covariance[] = {1, 0.5, 0.5, 4};
  sample_multi_normal("x", x, 2, mean, covariance);
  mean[0] = mean[1] = sample_normal("shared", 0, 1);
  observe_multi_normal("g", (double[]){2, 2}, 2, mean, (double[]){1, 0.5, 0.5, 1});
  sample_half_normal("half", 2), sample_half_cauchy("heavy", 1), sample_lognormal("log", 0, 1), sample_exponential("wait", 2);
}
