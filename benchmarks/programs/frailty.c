// Marginal log likelihood of censored Weibull lifetimes with a random effect per clinic, by Gauss-Hermite.
#include <math.h>

#include "bench.h"

enum { NODES = 5, COVARIATES = 6, PATIENTS = 12 };

static const double NODE[NODES] = {-2.8569700139, -1.3556261800, 0, 1.3556261800, 2.8569700139};
static const double WEIGHT[NODES] = {0.0112574113, 0.2220759220, 0.5333333333, 0.2220759220, 0.0112574113};

typedef struct {
  double shape, spread, effect[COVARIATES];
} Model;

static double likelihood(const Model *model, int clinics, const double *traits, const double *time,
                         const int *died) {
  double total = 0;
  for (int clinic = 0; clinic < clinics; clinic++) {
    double given[NODES] = {0};
    for (int p = clinic * PATIENTS; p < (clinic + 1) * PATIENTS; p++) {
      double risk = 0, baseline = pow(time[p], model->shape);
      for (int k = 0; k < COVARIATES; k++) risk += model->effect[k] * traits[p * COVARIATES + k];
      for (int q = 0; q < NODES; q++) {
        double hazard = baseline * exp(risk + model->spread * NODE[q]);
        given[q] -= hazard;
        if (died[p]) given[q] += log(model->shape * hazard / time[p]);
      }
    }
    double top = given[0], mass = 0;
    for (int q = 1; q < NODES; q++) top = fmax(top, given[q]);
    for (int q = 0; q < NODES; q++) mass += WEIGHT[q] * exp(given[q] - top);
    total += top + log(mass);
  }
  return total;
}

static Model model = {1.3, 0.4, {0.3, -0.2, 0.1, 0.5, -0.4, 0.2}};
static int clinics, *died;
static double *d_model, *traits, *lifetime;

void setup(const int *size) {
  clinics = size[0], d_model = gradient_for(&model.shape, 2 + COVARIATES);
  traits = uniform(clinics * PATIENTS * COVARIATES, -1, 1), lifetime = uniform(clinics * PATIENTS, 0.1, 2);
  died = uniform_indices(clinics * PATIENTS, 2);
}

double primal(void) { return likelihood(&model, clinics, traits, lifetime, died); }

void derivative(void) {
  __enzyme_autodiff((void *)likelihood, enzyme_dup, &model, d_model, clinics, enzyme_const, traits,
                    enzyme_const, lifetime, enzyme_const, died);
}
