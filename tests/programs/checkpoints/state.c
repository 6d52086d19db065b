// Loops whose state is in registers, on the stack, on the heap and in the caller's memory.
#include <stdlib.h>
#include <string.h>

#include "check.h"

void __enzyme_checkpoint(long bytes);
extern int enzyme_checkpoint;

double in_registers(const double *x, int n) {
  double u = x[0], v = x[1];
  for (int step = 0; step < 300 * n; step++) {
    __enzyme_checkpoint(100);
    u += 0.01 * v, v -= 0.01 * x[2] * sin(u);
  }
  return u * v;
}

double until_it_lands(const double *x, int n) {
  double height = x[0], speed = x[1], distance = 0;
  for (int step = 0; height > 0 && step < 90 * n; step++) {
    __enzyme_checkpoint(0);
    speed -= 0.001 * (x[2] + speed * fabs(speed)), height += 0.001 * speed, distance += height * speed;
  }
  return distance;
}

double swapped_buffers(const double *x, int n) {
  int size = 7 * n;
  double *now = malloc(size * sizeof *now), *next = calloc(size, sizeof *next);
  for (int i = 0; i < size; i++) now[i] = x[i % n] * (1.2 + cos(i)) / 2;
  for (int step = 0; step < 60; step++) {
    __enzyme_checkpoint(500);
    for (int i = size - 2; i > 0; i--)
      next[i] = now[i] + 0.1 * x[0] * now[i] * (now[i - 1] - 2 * now[i] + now[i + 1]);
    double *old = now;
    now = next, next = old;
  }
  double sum = 0;
  for (int i = 0; i < size; i++) sum += now[i] * now[i];
  memset(now, 0, size * sizeof *now);
  free(now), free(next);
  return sum;
}

__attribute__((noinline)) static int advance(unsigned *seed, int bound) {
  return (*seed = *seed * 1664525 + 1013904223) / 65536 % bound;
}

static double relax(double *cells, int n, unsigned *seed, int depth) {
  double copy[n];
  memcpy(copy, cells, sizeof copy);
  int at = advance(seed, n);
  cells[at] = 0.9 * cells[at] + 0.2 * sin(copy[(at + 1) % n]);
  return depth ? copy[at] * relax(cells, n, seed, depth - 1) : 1;
}

double scattered_twice(const double *x, int n) {
  double cells[n], total = 0;
  unsigned seed = 1;
  for (int i = 0; i < n; i++) cells[i] = x[i];
  for (int round = 0; round < n; round++) {
    for (int step = 0; step < 20; step++) {
      __enzyme_checkpoint(0);
      total += relax(cells, n, &seed, 2);
    }
    cells[round] *= cells[0];
  }
  for (int step = 0; step < 20; step++) {
    __enzyme_checkpoint(300);
    total = 0.5 * total + relax(cells, n, &seed, 1);
  }
  return total;
}

// Each member's time loop is long enough to need checkpoints of its own.
double ensemble(const double *x, int n) {
  double total = 0;
  for (int member = 0; member < 2 * n; member++) {
    double *u = malloc(n * sizeof *u);
    for (int i = 0; i < n; i++) u[i] = x[i] + 0.1 * total;
    for (int step = 0; step < (member == 3 ? 100 * n : n); step++)
      for (int i = 1; i < n; i++) u[i] += 0.01 * x[0] * sin(u[i - 1] - u[i]);
    total += u[n - 1];
    free(u);
  }
  return total;
}

int nested_loops(void) {
  double x[] = {0.7, 0.4, -0.9}, replayed[3] = {0}, taped[3] = {0};
  __enzyme_autodiff((void *)ensemble, enzyme_checkpoint, 0, x, replayed, 3);
  __enzyme_autodiff((void *)ensemble, enzyme_checkpoint, 2000, x, replayed, 3);
  __enzyme_autodiff((void *)ensemble, x, taped, 3);
  return EXPECT(replayed[0], 2 * taped[0]) | EXPECT(replayed[1], 2 * taped[1]) | CHECK(ensemble, 0.7, 0.4, -0.9);
}

static double permanent(const double *x, int n, int row, int *taken) {
  double sum = row == n;
  for (int column = 0; row < n && column < n; column++) {
    if (taken[column]) continue;
    taken[column] = 1;
    sum += (x[row] + x[column] * x[(row + column) % n]) * permanent(x, n, row + 1, taken);
    taken[column] = 0;
  }
  return sum;
}

// It has no marker, but a tape of some megabytes.
double recursion(const double *x, int n) {
  int taken[8] = {0};
  return permanent(x, n, 0, taken);
}

enum { ROWS = 5, COLUMNS = 12 };

static void evolve(double (*grid)[COLUMNS], double *scratch, int *visits, int rows, int steps) {
  for (int step = 0; step < steps; step++) {
    int column = step % COLUMNS;
    for (int i = 0; i < rows; i++) scratch[i] = grid[i][column] * grid[(i + 1) % rows][(column + 1) % COLUMNS];
    for (int i = 0; i < rows; i++) grid[i][column] += 0.1 * sin(scratch[i]);
    visits[column]++;
  }
  grid[0][0] *= grid[1][1];
}

// The caller must find its memory as the function leaves it.
int in_the_callers_memory(void) {
  double grid[3][ROWS][COLUMNS], shadow[2][ROWS][COLUMNS], scratch[3][ROWS];
  int visits[3][COLUMNS] = {0}, bad = 0;
  for (int copy = 0; copy < 3; copy++)
    for (int i = 0; i < ROWS; i++)
      for (int j = 0; j < COLUMNS; j++) grid[copy][i][j] = cos(i + 3 * j), shadow[copy % 2][i][j] = i - 0.1 * j;
  volatile int rows = ROWS, steps = 100;
  __enzyme_autodiff((void *)evolve, enzyme_checkpoint, 200, grid[0], shadow[0], enzyme_const, scratch[0],
                    enzyme_const, visits[0], rows, steps);
  __enzyme_autodiff((void *)evolve, grid[1], shadow[1], enzyme_const, scratch[1], enzyme_const, visits[1], rows,
                    steps);
  evolve(grid[2], scratch[2], visits[2], rows, steps);
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++)
      bad |= EXPECT(shadow[0][i][j], shadow[1][i][j]) | EXPECT(grid[0][i][j], grid[2][i][j]) |
             EXPECT(scratch[0][i], scratch[2][i]) | EXPECT(visits[0][j], visits[2][j]);
  return bad;
}

int main(void) {
  return CHECK(in_registers, 0.3, 0.2, 1.5) | CHECK(until_it_lands, 1.0, 0.4, 2.0) |
         CHECK(swapped_buffers, 0.7, 0.4, 0.9) | CHECK(scattered_twice, 0.5, 0.8, 0.3) | in_the_callers_memory() |
         nested_loops() |
         CHECK(recursion, 0.3, 0.2, 0.4, 0.1, 0.3, 0.2, 0.1, 0.5);
}
