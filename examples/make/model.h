#pragma once

/* The squared error of `amplitude * exp(-softplus(rate) * t)`, where p is {amplitude, rate}. */
double misfit(const double *p, const double *samples, int count);
double softplus(double x);

__attribute__((enzyme_inactive)) void record(double error);
int evaluations(void);
