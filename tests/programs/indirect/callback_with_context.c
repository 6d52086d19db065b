// A generic integrator calls back with a void pointer, to active data once and to constants once.
#include "../check.h"

typedef struct { double (*at)(double, const void *); const void *context; } Integrand;
typedef struct { double centre, width; } Peak;

__attribute__((noinline)) double midpoint_rule(const Integrand *f, double end) {
  double sum = 0;
  for (int i = 0; i < 10; i++) sum += f->at((i + 0.5) * end / 10, f->context);
  return sum * end / 10;
}

static double gaussian(double t, const void *context) {
  const Peak *peak = context;
  return exp(-pow((t - peak->centre) / peak->width, 2));
}

double overlap(const double *x, int n) {
  static const Peak reference = {1, 2};
  Peak fitted = {x[0], x[1]};
  return midpoint_rule(&(Integrand){gaussian, &fitted}, 3) /
         midpoint_rule(&(Integrand){gaussian, &reference}, x[2]);
}

int main(void) { return CHECK(overlap, 0.8, 1.3, 2.1); }
