#include "check.h"
#include <string.h>
double __enzyme_error_estimate(void *, ...);

int products, sines;
void enzymeLogError(double result, double error, const char *opcode, const char *callee, const char *module,
                    const char *function, const char *block) {
  products += !strcmp(opcode, "fmul") && !strcmp(function, "product") && result == 15;
  sines += strstr(callee, "sin") && strstr(module, "error_estimate.c");
}

double product(double x, double y) { return x * y; }
double difference(double x, double y) { return x - y; }
void wave(const double *x, double *y) { *y = sin(*x); }

int main(void) {
  double x = 1, error = 0.01, y, bound;
  __enzyme_error_estimate(wave, &x, &error, &y, &bound);
  return EXPECT(__enzyme_error_estimate(product, 3.0, 0.1, 5.0, 0.01), 0.11) |
         EXPECT(__enzyme_error_estimate(difference, 3.0, 0.1, 5.0, 0.1), 0.4) |
         EXPECT(__enzyme_error_estimate(product, 3.0, 0.0, 5.0, 0.0) / ldexp(1, -49), 1) |
         EXPECT(bound, 0.01 / tan(1)) | EXPECT(products, 2) | EXPECT(sines, 1);
}
