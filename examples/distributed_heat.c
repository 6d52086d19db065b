// Heat spreads over a plate whose rows are shared out among MPI ranks. The gradient tells how the misfit
// of the final temperature depends on the first one and on the conductivity. docs/parallel.md builds it.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 50, STEPS = 100 };

extern int enzyme_const, enzyme_dup, enzyme_out;
double __enzyme_autodiff(void *, ...);

typedef struct {
  MPI_Comm comm;
  int above, below, first_row, rows;
} Strip;

static Strip strip_in(MPI_Comm comm) {
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  int first_row = SIDE * rank / size;
  return (Strip){comm, rank ? rank - 1 : MPI_PROC_NULL, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, first_row,
                 SIDE * (rank + 1) / size - first_row};
}

// Rows 0 and rows + 1 are copies of the neighbours' nearest rows, or stay cold at the edge of the plate.
static void exchange_halos(const Strip *s, double (*u)[SIDE]) {
  MPI_Request requests[4];
  MPI_Irecv(u[0], SIDE, MPI_DOUBLE, s->above, 0, s->comm, &requests[0]);
  MPI_Irecv(u[s->rows + 1], SIDE, MPI_DOUBLE, s->below, 0, s->comm, &requests[1]);
  MPI_Isend(u[1], SIDE, MPI_DOUBLE, s->above, 0, s->comm, &requests[2]);
  MPI_Isend(u[s->rows], SIDE, MPI_DOUBLE, s->below, 0, s->comm, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

// This rank's share of the misfit. The gradient is that of the sum of what all ranks return.
static double misfit(const Strip *s, const double *start, double conductivity) {
  double(*u)[SIDE] = calloc(s->rows + 2, sizeof *u), (*next)[SIDE] = calloc(s->rows + 2, sizeof *u);
  for (int i = 1; i <= s->rows; i++)
    for (int j = 0; j < SIDE; j++) u[i][j] = next[i][j] = start[(i - 1) * SIDE + j];
  for (int step = 0; step < STEPS; step++) {
    exchange_halos(s, u);
    for (int i = 1; i <= s->rows; i++)
      for (int j = 1; j < SIDE - 1; j++)
        next[i][j] = u[i][j] + conductivity * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4 * u[i][j]);
    double(*old)[SIDE] = u;
    u = next, next = old;
  }
  double sum = 0;
  for (int i = 1; i <= s->rows; i++)
    for (int j = 0; j < SIDE; j++) sum += (u[i][j] - 0.25) * (u[i][j] - 0.25);
  free(u);
  free(next);
  return sum;
}

// Fills this rank's rows of the gradient, and returns the derivative by the conductivity, which all share.
static double gradient_on(MPI_Comm comm, const double *start, double *gradient) {
  Strip strip = strip_in(comm);
  int offset = strip.first_row * SIDE;
  double slope = __enzyme_autodiff((void *)misfit, enzyme_const, &strip, enzyme_dup, start + offset,
                                   gradient + offset, enzyme_out, 0.2);
  MPI_Allreduce(MPI_IN_PLACE, &slope, 1, MPI_DOUBLE, MPI_SUM, comm);
  return slope;
}

int main(int argc, char **argv) {
  static double start[SIDE * SIDE], gradient[SIDE * SIDE], serial[SIDE * SIDE];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < SIDE * SIDE; i++) start[i] = exp(-(pow(i / SIDE - 20, 2) + pow(i % SIDE - 30, 2)) / 100);

  double slope = gradient_on(MPI_COMM_WORLD, start, gradient);
  MPI_Allreduce(MPI_IN_PLACE, gradient, SIDE * SIDE, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

  if (rank == 0) {
    Strip whole = strip_in(MPI_COMM_SELF);
    double gap = fabs(slope - gradient_on(MPI_COMM_SELF, start, serial));
    for (int i = 0; i < SIDE * SIDE; i++) gap = fmax(gap, fabs(gradient[i] - serial[i]));
    double difference = (misfit(&whole, start, 0.2 + 1e-6) - misfit(&whole, start, 0.2 - 1e-6)) / 2e-6;
    printf("d misfit / d conductivity: %.4f, and by finite differences %.4f\n", slope, difference);
    printf("largest gap to the serial gradient: %.0e\n", gap);
  }
  MPI_Finalize();
}
