/* A function with a custom rule, which holds wherever the function is called. */
#include <math.h>

#include "model.h"

double softplus(double x) { return fmax(x, 0) + log1p(exp(-fabs(x))); }

static double forward(double x) { return softplus(x); }
static double reverse(double x, double seed) { return seed / (1 + exp(-x)); }

void *__enzyme_register_gradient_softplus[] = {(void *)softplus, (void *)forward, (void *)reverse};
