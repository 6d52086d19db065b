/* Nothing refers to this file, so the linker leaves it in its archive. */
#include "library.h"

typedef struct { double value, tangent; } Dual;
static Dual rule(double x, double dx) { return (Dual){x, 7 * dx}; }
static void *__enzyme_register_derivative_ruled[] = {(void *)ruled, (void *)rule};
