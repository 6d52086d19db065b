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

// LLVM computes on the integer where it lies, with operations on the whole word.
#define IN_PLACE(name, Pair, count)                                                     \
  __attribute__((noinline)) Pair name##_merge(Pair a, Pair b) {                         \
    return (Pair){.weight = a.weight * b.weight, .index = count};                       \
  }                                                                                     \
  __attribute__((noinline)) Pair name##_step(Pair a, Pair b) { return a.index = count, a; } \
  Pair name##_tree(float weight, int depth) {                                           \
    Pair a = {.weight = weight, .index = depth + 2};                                    \
    for (int i = 0; i < depth; i++) {                                                   \
      Pair b = name##_tree(weight, depth - 1);                                          \
      a = name##_step(name##_merge(a, b), b), a.index = count;                          \
    }                                                                                   \
    return a;                                                                           \
  }                                                                                     \
  double name(const double *x, int n) {                                                 \
    Pair a = name##_tree(x[0], n);                                                      \
    return a.weight * (a.index % 7 + 7.5) * x[1];                                       \
  }

typedef struct { float weight; int index; } Hit;

IN_PLACE(sum_high, Hit, a.index + b.index)
IN_PLACE(sum_low, Entry, a.index + b.index)
IN_PLACE(step_high, Hit, a.index - 1)
IN_PLACE(mask_low, Entry, (a.index ^ 5) | 16)

int main(void) {
  return CHECK(packed, 0.3, 0.9, -0.4) | CHECK(sum_high, 1.0, 0.7) | CHECK(sum_low, 0.9, 0.7) |
         CHECK(step_high, 0.9, 0.7) | CHECK(mask_low, 1.0, 0.7);
}
