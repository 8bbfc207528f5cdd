// Prints the one-way time between ranks 0 and 1, in microseconds, for each size among its
// arguments.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { round_trips = 4 };

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int index = 1; index < count; ++index) {
    const int bytes = atoi(arguments[index]);
    char* const buffer = calloc((size_t)bytes + 1, 1);
    double start = 0;
    // The first round trip only brings the two into step.
    for (int trip = -1; trip < round_trips; ++trip) {
      if (trip == 0) start = MPI_Wtime();
      if (rank == 0) MPI_Send(buffer, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (rank == 1) MPI_Send(buffer, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%f\n", (MPI_Wtime() - start) / (2 * round_trips) * 1e6);
    free(buffer);
  }
  MPI_Finalize();
  return 0;
}
