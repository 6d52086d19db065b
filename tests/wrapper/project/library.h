#pragma once

void set_gain(double value);
int calls(void);
double amplified(double x);
double through_scratch(double x);
double ruled(double x);
double replaceable(double x);
double slope_of(double (*f)(double), double x);
double slope_of_cube(double x);
typedef double Function(double);
Function *chosen(int which);

[[enzyme::inactive]] double frozen(double x);
__attribute__((noinline, enzyme_function_like("exp"))) double rough_exp(double x);
