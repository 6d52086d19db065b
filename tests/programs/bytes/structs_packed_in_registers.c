// The ABI passes these structs as i64, <2 x float> and {i64, double}.
#define STEP 4e-3
#define TOLERANCE 1e-3
#include "../check.h"

typedef struct { int index; float weight; } Entry;
typedef struct { float x, y; } Point;
typedef struct { char tag; float spread; double mean; } Summary;

__attribute__((noinline)) Entry heavier(Entry a, Entry b) { return a.weight > b.weight ? a : b; }
__attribute__((noinline)) Point scaled(Point p, Entry by) { return (Point){p.x * by.weight, p.y * by.index}; }
__attribute__((noinline)) Summary summarise(Point p) { return (Summary){'p', p.x - p.y, (p.x + p.y) / 2.0}; }

double packed(const double *x, int n) {
  Entry best = {1, x[0]};
  for (int i = 1; i < n; i++) best = heavier(best, (Entry){i + 1, x[i]});
  Summary summary = summarise(scaled((Point){x[0], x[2]}, best));
  return summary.tag == 'p' ? summary.spread * summary.mean : 0;
}

int main(void) { return CHECK(packed, 0.3, 0.9, -0.4); }
