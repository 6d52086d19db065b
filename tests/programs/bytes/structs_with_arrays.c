// Indexing an array inside a struct must not confuse the floats, doubles and pointers around it.
#define STEP 0.00390625
#define TOLERANCE 1e-3
#include "../check.h"

typedef struct { int count; float charge; double mass, state[4]; const double *link; } Mixed;
typedef struct { float position[4]; const double *weight; } Single;

__attribute__((noinline)) static void copy_mixed(Mixed *to, const Mixed *from) { *to = *from; }
__attribute__((noinline)) static void copy_single(Single *to, const Single *from) { *to = *from; }

double mixed(const double *x, int n) {
  Mixed a = {n, x[0], x[1], {0}, x}, b, c;
  for (int i = 0; i < n; i++) a.state[i] = x[i] * x[i];
  copy_mixed(&b, &a), copy_mixed(&c, &a);
  double sum = 3 * a.charge + 5 * b.charge + 0.25 * c.charge + b.mass * c.mass;
  for (int i = 0; i < b.count; i++) sum += a.state[i] * b.state[i] + c.state[i] * c.link[i];
  return sum;
}

double single(const double *x, int n) {
  Single a = {{0}, x}, b;
  for (int i = 0; i < n; i++) a.position[i] = x[i];
  copy_single(&b, &a);
  double sum = 0;
  for (int i = 0; i < n; i++) sum += (i + 1) * a.position[i] + b.position[i] * b.weight[i];
  return sum;
}

int main(void) { return CHECK(mixed, 0.5, -1.25, 0.75) | CHECK(single, 0.5, -1.25, 0.75); }
