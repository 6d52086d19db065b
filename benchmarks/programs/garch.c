// Negative log likelihood of an asymmetric GARCH(1, 1) model of returns with Student's t errors.
#include <math.h>

#include "bench.h"

typedef struct {
  double mean, floor, reaction, leverage, persistence, freedom;
} Model;

static double misfit(const Model *model, int days, const double *returns) {
  double variance = model->floor / (1 - model->reaction - model->persistence), total = 0;
  for (int day = 0; day < days; day++) {
    double shock = returns[day] - model->mean, square = shock * shock;
    total += 0.5 * log(variance);
    total += 0.5 * (model->freedom + 1) * log(1 + square / (variance * (model->freedom - 2)));
    variance = model->floor + model->reaction * square + model->persistence * variance;
    if (shock < 0) variance += model->leverage * square;
  }
  return total;
}

static Model model = {0.02, 0.05, 0.06, 0.04, 0.88, 7};
static int days;
static double *d_model, *returns;

void setup(const int *size) {
  days = size[0];
  d_model = gradient_for(&model.mean, 6), returns = uniform(days, -2, 2);
}

double primal(void) { return misfit(&model, days, returns); }

void derivative(void) {
  __enzyme_autodiff((void *)misfit, enzyme_dup, &model, d_model, days, enzyme_const, returns);
}
