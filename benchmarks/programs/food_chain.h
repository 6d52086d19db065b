// Four species that each eat the one before, with four growth rates and four appetites as parameters.
enum { SPECIES = 4, PARAMETERS = 2 * SPECIES };

static void simulate(int steps, const double *parameter, double *trajectory) {
  const double *growth = parameter, *appetite = parameter + SPECIES, dt = 10.0 / steps;
  double population[SPECIES] = {1, 0.5, 0.3, 0.1};
  for (int step = 0; step < steps; step++) {
    double change[SPECIES];
    for (int i = 0; i < SPECIES; i++) change[i] = growth[i] * population[i] * (1 - population[i]);
    for (int prey = 0; prey < SPECIES; prey++) {
      int predator = (prey + 1) % SPECIES;
      double eaten = appetite[predator] * population[predator] * population[prey] / (1 + population[prey]);
      change[prey] -= eaten;
      change[predator] += 0.5 * eaten;
    }
    for (int i = 0; i < SPECIES; i++) {
      population[i] += dt * change[i];
      trajectory[step * SPECIES + i] = population[i];
    }
  }
}
