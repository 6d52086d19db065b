// Counts the messages and the collectives that a rank starts, through MPI's profiling interface.
#include <mpi.h>

long started;

#define SENT const void *a, int b, MPI_Datatype c
#define TAKEN void *d, int e, MPI_Datatype f
#define COUNTED(name, parameters, arguments) \
  int MPI_##name parameters { return started++, PMPI_##name arguments; }

COUNTED(Send, (SENT, int to, int tag, MPI_Comm k), (a, b, c, to, tag, k))
COUNTED(Ssend, (SENT, int to, int tag, MPI_Comm k), (a, b, c, to, tag, k))
COUNTED(Isend, (SENT, int to, int tag, MPI_Comm k, MPI_Request *r), (a, b, c, to, tag, k, r))
COUNTED(Sendrecv, (SENT, int to, int tag, TAKEN, int from, int wanted, MPI_Comm k, MPI_Status *s),
        (a, b, c, to, tag, d, e, f, from, wanted, k, s))
COUNTED(Sendrecv_replace, (TAKEN, int to, int tag, int from, int wanted, MPI_Comm k, MPI_Status *s),
        (d, e, f, to, tag, from, wanted, k, s))
COUNTED(Bcast, (TAKEN, int root, MPI_Comm k), (d, e, f, root, k))
COUNTED(Reduce, (const void *a, TAKEN, MPI_Op o, int root, MPI_Comm k), (a, d, e, f, o, root, k))
COUNTED(Allreduce, (const void *a, TAKEN, MPI_Op o, MPI_Comm k), (a, d, e, f, o, k))
COUNTED(Reduce_scatter_block, (const void *a, TAKEN, MPI_Op o, MPI_Comm k), (a, d, e, f, o, k))
COUNTED(Reduce_scatter, (const void *a, void *d, const int *e, MPI_Datatype f, MPI_Op o, MPI_Comm k),
        (a, d, e, f, o, k))
COUNTED(Gather, (SENT, TAKEN, int root, MPI_Comm k), (a, b, c, d, e, f, root, k))
COUNTED(Scatter, (SENT, TAKEN, int root, MPI_Comm k), (a, b, c, d, e, f, root, k))
COUNTED(Allgather, (SENT, TAKEN, MPI_Comm k), (a, b, c, d, e, f, k))
COUNTED(Alltoall, (SENT, TAKEN, MPI_Comm k), (a, b, c, d, e, f, k))

#define ALL_SENT const void *a, const int *b, const int *at, MPI_Datatype c
#define ALL_TAKEN void *d, const int *e, const int *to, MPI_Datatype f
COUNTED(Gatherv, (SENT, ALL_TAKEN, int root, MPI_Comm k), (a, b, c, d, e, to, f, root, k))
COUNTED(Scatterv, (ALL_SENT, TAKEN, int root, MPI_Comm k), (a, b, at, c, d, e, f, root, k))
COUNTED(Allgatherv, (SENT, ALL_TAKEN, MPI_Comm k), (a, b, c, d, e, to, f, k))
COUNTED(Alltoallv, (ALL_SENT, ALL_TAKEN, MPI_Comm k), (a, b, at, c, d, e, to, f, k))
