#include "check.h"
#include <stdlib.h>
#include <string.h>
extern int enzyme_noret, enzyme_tape, enzyme_allocated, enzyme_nofree, enzyme_not_overwritten, enzyme_width;
typedef struct { void *tape; double value; } Augmented;
typedef struct { void *tape; double *primal, *shadow; } AugmentedPointer;
typedef struct { double a, b; } Two;
void *__enzyme_augmentfwd(void *, ...);
double __enzyme_augmentfwd_value(void *, ...), __enzyme_reverse(void *, ...), __enzyme_fwdsplit(void *, ...);
Augmented __enzyme_augmentfwd_both(void *, ...);
AugmentedPointer __enzyme_augmentfwd_pointer(void *, ...);
Two __enzyme_reverse_two(void *, ...), __enzyme_fwdsplit_two(void *, ...);
int __enzyme_augmentsize(void *, ...);

double cube(double x) { return x * x * x; }
double product(const double *x) { return x[0] * x[1]; }
Two powers(double x) { return (Two){x * x, x * x * x}; }
double *boxed(double x) {
  double *box = malloc(sizeof *box);
  return *box = x * x, box;
}

int reverse_halves(void) {
  Augmented first = __enzyme_augmentfwd_both(cube, 2.0), second = __enzyme_augmentfwd_both(cube, 3.0);
  int bad = EXPECT(first.value, 8) | EXPECT(__enzyme_reverse(cube, enzyme_nofree, 2.0, 1.0, first.tape), 12);
  bad |= EXPECT(__enzyme_reverse(cube, 2.0, 2.0, first.tape), 24);
  bad |= EXPECT(__enzyme_reverse(cube, 3.0, 1.0, second.tape), 27);
  bad |= EXPECT(__enzyme_reverse(cube, 3.0, 1.0, NULL), 27);

  void *tape;
  double x[] = {2, 5}, dx[] = {0, 0};
  bad |= EXPECT(__enzyme_augmentfwd_value(product, enzyme_tape, &tape, x, dx), 10);
  x[0] = x[1] = 100;
  __enzyme_reverse(product, enzyme_not_overwritten, x, dx, enzyme_tape, &tape);
  bad |= EXPECT(dx[0], 5) | EXPECT(dx[1], 2);

  int size = __enzyme_augmentsize(cube, enzyme_out);
  void *buffer = malloc(size);
  __enzyme_augmentfwd_value(cube, enzyme_allocated, size, enzyme_tape, buffer, 4.0);
  bad |= EXPECT(__enzyme_reverse(cube, enzyme_allocated, size, enzyme_tape, buffer, 4.0), 48);
  free(buffer);

  tape = __enzyme_augmentfwd(cube, enzyme_width, 2, enzyme_noret, 2.0);
  bad |= EXPECT(__enzyme_reverse_two(cube, enzyme_width, 2, 2.0, 1.0, 3.0, tape).b, 36);
  tape = __enzyme_augmentfwd(powers, enzyme_noret, 2.0);
  bad |= EXPECT(__enzyme_reverse(powers, 2.0, (Two){1, 10}, tape), 124);

  AugmentedPointer box = __enzyme_augmentfwd_pointer(boxed, 3.0);
  *box.shadow = 2;
  bad |= EXPECT(*box.primal, 9) | EXPECT(__enzyme_reverse(boxed, 3.0, box.tape), 12);
  return free(box.primal), free(box.shadow), bad;
}

int sizes_below_a_pointer(void) {
  struct { char tape[2][4], guard[8]; } room = {.guard = "intact"};
  for (int i = 0; i < 2; i++) {
    __enzyme_augmentfwd_value(cube, enzyme_allocated, 4, enzyme_tape, room.tape[i], 2.0 + i);
    __enzyme_augmentfwd_value(cube, enzyme_allocated, 0, enzyme_tape, NULL, 4.0 + i);
  }
  int bad = EXPECT(strcmp(room.guard, "intact"), 0);
  for (int i = 0; i < 2; i++) {
    double x = 2.0 + i, y = 4.0 + i;
    bad |= EXPECT(__enzyme_reverse(cube, enzyme_allocated, 4, enzyme_tape, room.tape[i], x), 3 * x * x);
    bad |= EXPECT(__enzyme_reverse(cube, enzyme_allocated, 0, enzyme_tape, NULL, y), 3 * y * y);
  }
  return bad;
}

int runs;
double descend(const double *x, int n) { return n ? x[n - 1] * descend(x, n - 1) + (x[0] > 3) : 1; }
double in_place(double *x, int n) {
  double *old = malloc(n * sizeof *old);
  memcpy(old, x, n * sizeof *old);
  for (int i = 0; i < n; i++) x[i] = old[i] * old[n - 1 - i] + sin(old[i]);
  runs += 1 + (rand() < 0);
  return free(old), descend(x, n);
}
double fourth(double x) { return x * x * x * x; }

int forward_halves(void) {
  double x[] = {1, 2, 3}, dx[] = {1, 0.5, 0.25}, y[] = {1, 2, 3}, dy[] = {1, 0.5, 0.25};
  double want = __enzyme_fwddiff(in_place, y, dy, 3);
  Augmented run = __enzyme_augmentfwd_both(in_place, x, dx, 3);
  int bad = EXPECT(run.value, descend(y, 3)) | EXPECT(x[1], y[1]);
  x[0] = x[1] = x[2] = -1;
  double again[] = {2, 1, 0.5};
  bad |= EXPECT(__enzyme_fwdsplit(in_place, enzyme_nofree, x, again, 3, run.tape), 2 * want);
  bad |= EXPECT(__enzyme_fwdsplit(in_place, x, dx, 3, run.tape), want);
  bad |= EXPECT(dx[1], 0.5 * (4 + cos(2))) | EXPECT(x[1], -1) | EXPECT(runs, 2);

  Two both = __enzyme_fwdsplit_two(fourth, enzyme_primal_return, 2.0, 1.0, NULL);
  return bad | EXPECT(both.a, 16) | EXPECT(both.b, 32);
}

int main(void) { return reverse_halves() | sizes_below_a_pointer() | forward_halves(); }
