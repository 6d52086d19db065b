// An exception with an active value waits in an exception_ptr.
#include <exception>

#include "../check.h"

double deferred(const double *x, int) {
  std::exception_ptr pending;
  try {
    throw x[0] * x[1];
  } catch (...) {
    pending = std::current_exception();
  }
  try {
    std::rethrow_exception(pending);
  } catch (double product) {
    return sin(product);
  }
}

int main() { return CHECK(deferred, 0.3, 1.2); }
