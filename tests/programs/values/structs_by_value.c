// Structs too big for registers are passed and returned by value, and the callee changes its copy.
#include "../check.h"

typedef struct { double w, x, y, z; } Quaternion;

__attribute__((noinline)) Quaternion multiply(Quaternion a, Quaternion b) {
  return (Quaternion){
      a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z, a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
      a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x, a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w};
}

__attribute__((noinline)) Quaternion conjugate(Quaternion q) {
  q.x = -q.x, q.y = -q.y, q.z = -q.z;
  return q;
}

double turned_height(const double *x, int n) {
  Quaternion q = {x[0], x[1], x[2], x[3]}, v = {0, 1, 0, x[0]};
  for (int i = 0; i < n; i++) v = multiply(multiply(q, v), conjugate(q));
  return v.z + q.x;
}

int main(void) { return CHECK(turned_height, 0.8, 0.3, -0.4, 0.2); }
