// An outbreak in a closed population, by classical Runge-Kutta. Nothing here knows of derivatives.
#include <math.h>

enum { SUSCEPTIBLE, INFECTED, STATES };
enum { CONTACT, RECOVERY, FIRST_CASES, CAUTION };

// People meet less as more of them fall ill.
static void slope(const double *parameters, const double *state, double *change) {
  double contact = parameters[CONTACT] * exp(-parameters[CAUTION] * state[INFECTED]);
  double infections = contact * state[SUSCEPTIBLE] * state[INFECTED];
  change[SUSCEPTIBLE] = -infections;
  change[INFECTED] = infections - parameters[RECOVERY] * state[INFECTED];
}

static void advance(const double *parameters, double *state, double dt) {
  static const double node[4] = {0, 0.5, 0.5, 1}, weight[4] = {1, 2, 2, 1};
  double change[STATES] = {0}, sum[STATES] = {0}, trial[STATES];
  for (int stage = 0; stage < 4; stage++) {
    for (int i = 0; i < STATES; i++) trial[i] = state[i] + node[stage] * dt * change[i];
    slope(parameters, trial, change);
    for (int i = 0; i < STATES; i++) sum[i] += weight[stage] * change[i];
  }
  for (int i = 0; i < STATES; i++) state[i] += dt / 6 * sum[i];
}

// Writes the share of the population that is ill on each day.
void simulate(const double *parameters, double *infected, int days) {
  double state[STATES] = {1 - parameters[FIRST_CASES], parameters[FIRST_CASES]};
  for (int day = 0; day < days; day++) {
    infected[day] = state[INFECTED];
    for (int step = 0; step < 10; step++) advance(parameters, state, 0.1);
  }
}
