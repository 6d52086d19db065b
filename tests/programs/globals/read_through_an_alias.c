// An active value is written to memory without a shadow by one name, and read back by another.
#include <stdio.h>

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const;

double table[3], *alias;

double through_global(double x) { return table[1] = x * x, alias[1]; }
double through_arguments(double x, double *written, const double *read) { return *written = x * x, *read; }

int main(void) {
  double cell, *volatile same = &cell;
  alias = table;
  double slopes[] = {
      __enzyme_autodiff((void *)through_global, 3.0),
      __enzyme_fwddiff((void *)through_global, 3.0, 1.0),
      __enzyme_autodiff((void *)through_arguments, 3.0, enzyme_const, &cell, enzyme_const, same),
      __enzyme_fwddiff((void *)through_arguments, 3.0, 1.0, enzyme_const, &cell, enzyme_const, same),
  };
  int wrong = 0;
  for (int i = 0; i < 4; i++)
    if (slopes[i] != 6) wrong = printf("slope %d is %g\n", i, slopes[i]);
  return wrong;
}
