/* The linker leaves this file in its archive too, so its request is nobody's problem. */
#include <enzyme/enzyme.h>

double nowhere(double);
double never_called(double x) { return __enzyme_autodiff((void *)nowhere, x); }
