// Checks patterns of communication against central differences, on up to four ranks. Each turns the
// array x of every rank into its array y. WIDTH directions go at once.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { N = 16, LONG = 40000 };  // A long message cannot be sent before it is awaited.
static int rank, size, left, right, last, counts[4], offsets[4], twos[4], thirds[4];
MPI_Datatype chosen_at_run_time = MPI_DOUBLE;

static void ring(double *x, double *y, double *scratch) {
  MPI_Sendrecv(x, 3, MPI_DOUBLE, right, 0, scratch, 3, MPI_DOUBLE, left, 0, WORLD, IGNORE);
  for (int i = 0; i < 3; i++) scratch[i] *= x[i];
  MPI_Sendrecv(scratch, 3, MPI_DOUBLE, left, 0, y, 3, MPI_DOUBLE, right, 0, WORLD, IGNORE);
}

static void pipeline(double *x, double *y, double *scratch) {
  MPI_Status status;
  int count, from = rank ? left : MPI_PROC_NULL;
  MPI_Recv(y, N, MPI_DOUBLE, from, MPI_ANY_TAG, WORLD, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  for (int i = 0; i <= count; i++) y[i] = y[i] * x[i] + (rank ? status.MPI_TAG : 0);
  MPI_Ssend(y, count + 1, MPI_DOUBLE, rank < last ? right : MPI_PROC_NULL, 5 + rank, WORLD);
}

static void long_exchange(double *x, double *y, double *scratch) {
  double *out = malloc(LONG * sizeof *out), *in = malloc(LONG * sizeof *in);
  MPI_Request request;
  for (int i = 0; i < LONG; i++) out[i] = x[i % N];
  MPI_Irecv(in, LONG, MPI_DOUBLE, left, 1, WORLD, &request);
  MPI_Send(out, LONG, MPI_DOUBLE, right, 1, WORLD);
  MPI_Wait(&request, IGNORE);
  for (int i = 0; i < N; i++) y[i] = in[i] * in[LONG - 1 - i];
  free(out), free(in);
}

// Every rank sends first, which works only as long as MPI buffers. With tangents, the message is too long.
static void buffered(double *x, double *y, double *scratch) {
  double out[450], in[450];
  for (int i = 0; i < 450; i++) out[i] = x[i % N];
  if (size > 1) MPI_Send(out, 450, MPI_DOUBLE, right, 1, WORLD);
  if (size > 1) MPI_Recv(in, 450, MPI_DOUBLE, left, 1, WORLD, IGNORE), y[0] = in[0] * in[449];
}

// Three messages with one envelope, which complete in another order than they match.
static void out_of_order(double *x, double *y, double *scratch) {
  MPI_Request in[3], out[3];
  for (int i = 0; i < 3; i++) MPI_Irecv(i ? y + 2 * i : scratch, 2, MPI_DOUBLE, left, 2, WORLD, &in[i]);
  for (int i = 0; i < 3; i++) MPI_Isend(x + 2 * i, 2, MPI_DOUBLE, right, 2, WORLD, &out[i]);
  MPI_Wait(&in[2], IGNORE);
  y[8] = y[4] * y[5];
  for (int done = 0; !done;) MPI_Test(&in[0], &done, IGNORE);
  y[9] = scratch[0] * scratch[1];
  MPI_Waitall(3, in, MPI_STATUSES_IGNORE);
  MPI_Waitall(3, out, MPI_STATUSES_IGNORE);
}

// Only a constant goes out on odd ranks, so nothing there tells that an answer will come.
static void any_source(double *x, double *y, double *scratch) {
  static const double fixed[2] = {0.5, 1.5};
  MPI_Request in[4], out;
  MPI_Status status;
  double got[4][2];
  MPI_Isend(rank % 2 ? fixed : x, 2, MPI_DOUBLE, 0, 3, WORLD, &out);
  for (int i = 0; !rank && i < size; i++) MPI_Irecv(got[i], 2, MPI_DOUBLE, MPI_ANY_SOURCE, 3, WORLD, &in[i]);
  for (int i = 0, which; !rank && i < size; i++) {
    MPI_Waitany(size, in, &which, &status);
    y[status.MPI_SOURCE] = got[which][0] * got[which][1] * x[5];
  }
  MPI_Wait(&out, IGNORE);
}

// The first worker to be dismissed starts its reverse sweep while the master still takes any message.
static void master_and_workers(double *x, double *y, double *scratch) {
  MPI_Status status;
  if (rank) {
    for (double until = MPI_Wtime() + 0.002 * (rank == last); MPI_Wtime() < until;) continue;
    MPI_Send(x, 1, MPI_DOUBLE, 0, 10 + rank, WORLD);
    MPI_Recv(y, 1, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
  }
  for (int i = 1; !rank && i < size; i++) {
    double value;
    MPI_Recv(&value, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    value *= x[status.MPI_TAG - 10];
    MPI_Send(&value, 1, MPI_DOUBLE, status.MPI_SOURCE, 0, WORLD);
  }
}

static void other_types(double *x, double *y, double *scratch) {
  int total, mine = rank + 1;
  struct { int places[2]; double values[2]; } both = {{rank % 2, 1}, {x[0], x[1]}};
  MPI_Allreduce(&mine, &total, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Bcast(both.places, 2, MPI_INT, last, WORLD);
  y[13] = both.values[both.places[0]] * both.values[both.places[1]];
  MPI_Sendrecv(x, 2, MPI_C_DOUBLE_COMPLEX, left, 4, y, 3, MPI_C_DOUBLE_COMPLEX, right, 4, WORLD, IGNORE);
  MPI_Allreduce(x + 4, y + 8, 2, MPI_C_DOUBLE_COMPLEX, MPI_SUM, WORLD);
  float narrow = x[9] / 1e3, largest;
  MPI_Allreduce(&narrow, &largest, 1, MPI_FLOAT, MPI_MAX, WORLD);
  y[12] = largest * total;
}

static void broadcast(double *x, double *y, double *scratch) {
  y[1] = x[0] * x[1];
  MPI_Bcast(y, 3, MPI_DOUBLE, last, WORLD);
}

static void reductions(double *x, double *y, double *scratch) {
  for (int i = 0; i < 3; i++) {
    MPI_Op operation = i == 0 ? MPI_SUM : i == 1 ? MPI_MAX : MPI_MIN;
    MPI_Reduce(x + 2 * i, rank == last ? y + 2 * i : NULL, 2, MPI_DOUBLE, operation, last, WORLD);
    MPI_Allreduce(x + 3 * i, y + 6 + 3 * i, 3, MPI_DOUBLE, operation, WORLD);
  }
}

static void reductions_in_place(double *x, double *y, double *scratch) {
  MPI_Reduce(rank ? y : MPI_IN_PLACE, y, 4, MPI_DOUBLE, MPI_MAX, 0, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, y + 2, 4, MPI_DOUBLE, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, y + 3, 6, MPI_DOUBLE, MPI_MIN, WORLD);  // All ranks tie for the first three.
}

static void blocks(double *x, double *y, double *scratch) {
  MPI_Gather(x, 2, MPI_DOUBLE, rank == last ? scratch : NULL, 2, MPI_DOUBLE, last, WORLD);
  for (int i = 0; rank == last && i < size; i++) scratch[i] = scratch[2 * i] * scratch[2 * i + 1];
  MPI_Scatter(scratch, 1, MPI_DOUBLE, y, 1, MPI_DOUBLE, last, WORLD);
  MPI_Allgather(x + 2, 2, MPI_DOUBLE, y + 1, 2, MPI_DOUBLE, WORLD);
  MPI_Alltoall(x + 4, 1, MPI_DOUBLE, y + 10, 1, MPI_DOUBLE, WORLD);
}

static void blocks_in_place(double *x, double *y, double *scratch) {
  MPI_Gather(rank == last ? MPI_IN_PLACE : x, 2, MPI_DOUBLE, y, 2, MPI_DOUBLE, last, WORLD);
  MPI_Scatter(y, 1, MPI_DOUBLE, rank == last ? MPI_IN_PLACE : y + 7, 1, MPI_DOUBLE, last, WORLD);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y + 8, 2, MPI_DOUBLE, WORLD);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y + 4, 2, MPI_DOUBLE, WORLD);
}

static void uneven_blocks(double *x, double *y, double *scratch) {
  int mine = counts[rank];
  MPI_Scatterv(x, counts, offsets, MPI_DOUBLE, scratch, mine, MPI_DOUBLE, 0, WORLD);
  MPI_Gatherv(scratch, mine, MPI_DOUBLE, y, counts, offsets, MPI_DOUBLE, last, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y + 1, counts, offsets, MPI_DOUBLE, WORLD);
  MPI_Allgatherv(y, mine, MPI_DOUBLE, x, counts, offsets, MPI_DOUBLE, WORLD);
  MPI_Alltoallv(x, twos, thirds, MPI_DOUBLE, y + 3, twos, offsets, MPI_DOUBLE, WORLD);
}

// Seen as a matrix of 4 by 4. The datatype is gone before the message is there, and one float goes out twice.
static void derived_messages(double *x, double *y, double *scratch) {
  MPI_Datatype column, picks, pair;
  MPI_Request request;
  MPI_Type_vector(4, 1, 4, MPI_DOUBLE, &column), MPI_Type_commit(&column);
  MPI_Type_create_indexed_block(3, 1, (int[]){7, 2, 7}, MPI_DOUBLE, &picks), MPI_Type_commit(&picks);
  MPI_Type_contiguous(2, MPI_C_DOUBLE_COMPLEX, &pair), MPI_Type_commit(&pair);
  MPI_Sendrecv(x + 1, 1, column, right, 0, scratch + 2, 1, column, left, 0, WORLD, IGNORE);
  MPI_Sendrecv(scratch + 2, 1, column, left, 0, y + 1, 1, pair, right, 0, WORLD, IGNORE);
  MPI_Sendrecv(x, 1, pair, left, 0, y + 8, 2, MPI_C_DOUBLE_COMPLEX, right, 0, WORLD, IGNORE);
  MPI_Irecv(y + 3, 1, column, left, 1, WORLD, &request), MPI_Type_free(&column);
  MPI_Send(x, 1, picks, right, 1, WORLD);
  MPI_Wait(&request, IGNORE);
  MPI_Type_free(&picks), MPI_Type_free(&pair);
}

static void derived_collectives(double *x, double *y, double *scratch) {
  MPI_Datatype part, column;
  MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 1}, (int[]){1, 0}, MPI_ORDER_C, MPI_DOUBLE, &part);
  MPI_Type_create_resized(part, 0, sizeof(double), &column), MPI_Type_commit(&column), MPI_Type_free(&part);
  MPI_Bcast(x + 1, 2, column, last, WORLD);
  MPI_Gather(x + 5, 2, MPI_DOUBLE, y, 1, rank == last ? column : MPI_DATATYPE_NULL, last, WORLD);
  MPI_Scatter(y, 1, column, x, 2, MPI_DOUBLE, last, WORLD);
  // MPICH 4.0 ignores the displacement of a rank that is alone.
  MPI_Allgatherv(x, 2, MPI_DOUBLE, scratch, (int[]){1, 1, 1, 1}, (int[]){last, 0, 1, 2}, column, WORLD);
  y[0] = scratch[4] * scratch[8 + last];
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y + 1, 1, column, WORLD);
  MPI_Alltoall(x, 1, column, y + 2, 1, column, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, y + 14, 2, chosen_at_run_time, MPI_MAX, WORLD);
  MPI_Type_free(&column);
}

// The last rank is late, so that the others have begun their reverse sweeps.
static void probing(double *x, double *y, double *scratch) {
  MPI_Status status;
  if (rank) {
    MPI_Recv(y, 1, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
    for (double until = MPI_Wtime() + 0.002 * (rank == last); MPI_Wtime() < until;) continue;
    MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
  }
  for (int i = 1; !rank && i < size; i++) MPI_Send(x + i, 1, MPI_DOUBLE, i, 0, WORLD);
  for (int i = 1, found, count, sender; !rank && i < size; i++) {
    do MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status); while (!found);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_Recv(&sender, count, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, WORLD, IGNORE);
    y[sender] *= count;
  }
}

static void unknown_length(double *x, double *y, double *scratch) {
  MPI_Request request;
  MPI_Status status;
  int before, after;
  MPI_Isend(x, rank + 2, MPI_DOUBLE, right, 6, WORLD, &request);
  MPI_Probe(left, MPI_ANY_TAG, WORLD, &status), MPI_Get_count(&status, MPI_DOUBLE, &before);
  MPI_Recv(y, before, MPI_DOUBLE, left, 6, WORLD, &status), MPI_Get_count(&status, MPI_DOUBLE, &after);
  MPI_Wait(&request, IGNORE);
  y[before] *= y[after - 1];
  MPI_Sendrecv_replace(y + 1, 3, MPI_DOUBLE, right, 7, left, 7, WORLD, IGNORE);
  MPI_Sendrecv(y, 2, MPI_DOUBLE, right, 8, y + 8, 2, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
}

static void own_communicator(double *x, double *y, double *scratch) {
  MPI_Comm half;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Barrier(half);
  MPI_Allreduce(x, y, 2, MPI_DOUBLE, MPI_SUM, half);
  MPI_Comm_free(&half);
}

#define PATTERNS(_)                                                                                   \
  _(ring) _(pipeline) _(long_exchange) _(out_of_order) _(any_source) _(master_and_workers)            \
  _(other_types) _(broadcast) _(reductions) _(reductions_in_place) _(blocks) _(blocks_in_place)       \
  _(buffered) _(uneven_blocks) _(own_communicator) _(derived_messages) _(derived_collectives)       \
  _(probing) _(unknown_length)
#define NUMBER(name) is_##name,
#define TEXT(name) #name,
#define CASE(name) case is_##name: name(x, y, scratch); break;
enum { PATTERNS(NUMBER) COUNT };
static const char *const names[] = {PATTERNS(TEXT)};

// The scratch memory is constant, and yet derivatives pass through it.
static void run(const double *input, double *y, double *scratch, int pattern) {
  double x[N];
  for (int i = 0; i < N; i++) x[i] = sin(input[i]), y[i] = input[i] * input[i];
  switch (pattern) { PATTERNS(CASE) }
  for (int i = 0; i < N; i++) y[i] *= input[N - 1 - i];
}

extern long started;
extern int enzyme_const, enzyme_dup, enzyme_dupv, enzyme_width, enzyme_tape;
void __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...), __enzyme_reverse(void *, ...);
void *__enzyme_augmentfwd(void *, ...);

#define ARGUMENTS(dx, dy)                                                                             \
  (void *)run, enzyme_width, WIDTH, enzyme_dupv, sizeof x, x, dx, enzyme_dupv, sizeof y, y, dy,       \
      enzyme_const, scratch, enzyme_const, pattern
#define EACH for (int w = 0; w < WIDTH; w++) for (int i = 0; i < N; i++)

static int differs(double got, double want) { return !(fabs(got - want) <= 1e-5 * (1 + fabs(want))); }

static const char *check(int pattern) {
  const double step = 1e-4;
  double x[N], y[N], plain[N], moved[N], scratch[N], direction[WIDTH][N], seed[WIDTH][N];
  double slope[WIDTH][N] = {0}, dx[WIDTH][N] = {0}, dy[WIDTH][N], gaps[WIDTH] = {0};
  const char *wrong = NULL;
  EACH x[i] = drand48(), direction[w][i] = drand48(), seed[w][i] = drand48();
  for (int w = 0; w < WIDTH; w++)
    for (int sign = -1; sign <= 1; sign += 2) {
      for (int i = 0; i < N; i++) moved[i] = x[i] + sign * step * direction[w][i];
      run(moved, y, scratch, pattern), PMPI_Barrier(WORLD);
      for (int i = 0; i < N; i++) slope[w][i] += sign * y[i] / (2 * step);
    }
  started = 0, run(x, plain, scratch, pattern), PMPI_Barrier(WORLD);
  long surplus = -started;

  __enzyme_fwddiff(ARGUMENTS(direction, dy)), PMPI_Barrier(WORLD);
  EACH wrong = differs(y[i], plain[i]) ? "forward primal" : differs(dy[w][i], slope[w][i]) ? "tangent" : wrong;

  EACH dy[w][i] = seed[w][i];
#if WIDTH == 1
  void *tape = __enzyme_augmentfwd(ARGUMENTS(dx, dy));
  started = 0, __enzyme_reverse(ARGUMENTS(dx, dy), tape);
  surplus += started;
#else
  __enzyme_autodiff(ARGUMENTS(dx, dy));
#endif
  EACH wrong = differs(y[i], plain[i]) ? "reverse primal" : wrong;
  EACH gaps[w] += dx[w][i] * direction[w][i] - seed[w][i] * slope[w][i];
  PMPI_Allreduce(MPI_IN_PLACE, gaps, WIDTH, MPI_DOUBLE, MPI_SUM, WORLD);
  PMPI_Allreduce(MPI_IN_PLACE, &surplus, 1, MPI_LONG, MPI_SUM, WORLD);
  EACH wrong = differs(gaps[w], 0) ? "adjoint" : wrong;
  return surplus > 0 ? "number of messages" : wrong;
}

int main(void) {
  int failures = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &size);
  last = size - 1, left = (rank + last) % size, right = (rank + 1) % size;
  for (int r = 0; r < size; r++) counts[r] = (r + 2) % 3, offsets[r] = 3 * (last - r), twos[r] = 2, thirds[r] = 3 * r;
  srand48(rank);
  for (int pattern = 0; pattern < COUNT; pattern++) {
    const char *wrong = check(pattern);
    if (wrong) printf("%s on rank %d of %d: wrong %s\n", names[pattern], rank, size, wrong), failures++;
  }
  MPI_Finalize();
  return failures;
}
