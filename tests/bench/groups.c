/* groups G BYTES: G communicators, each with one rank of every node, make a call at once. Prints a CSV row for each call. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** words) {
  MPI_Init(&count, &words);
  const int groups = atoi(words[1]), bytes = atoi(words[2]);
  int rank, size;
  MPI_Comm own;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank % groups, rank, &own);
  MPI_Comm_size(own, &size);
  double *in = calloc(size, bytes), *out = calloc(size, bytes);
  const char* names[] = {"allreduce", "bcast", "allgather", "alltoall"};
  for (int call = 0; call < 4; ++call) {
    for (int attempt = 0; attempt < 15; ++attempt) {
      MPI_Barrier(MPI_COMM_WORLD);
      double time_s = -MPI_Wtime();
      if (call == 0) MPI_Allreduce(in, out, bytes / 8, MPI_DOUBLE, MPI_SUM, own);
      if (call == 1) MPI_Bcast(in, bytes / 8, MPI_DOUBLE, 0, own);
      if (call == 2) MPI_Allgather(in, bytes / 8, MPI_DOUBLE, out, bytes / 8, MPI_DOUBLE, own);
      if (call == 3) MPI_Alltoall(in, bytes / 8, MPI_DOUBLE, out, bytes / 8, MPI_DOUBLE, own);
      time_s += MPI_Wtime();
      MPI_Allreduce(MPI_IN_PLACE, &time_s, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      if (rank == 0) printf("%s,%.0f\n", names[call], 1e6 * time_s);
    }
  }
  return MPI_Finalize();
}
