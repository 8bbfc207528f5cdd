/* A small MPI program to try collcast on. Each step updates a vector, sums it over the ranks, and checks a residual. */
#include <mpi.h>
#include <stdio.h>

enum { length = 1 << 17, steps = 400 };
static double part[length], sum[length];

int main(int count, char** words) {
  int rank;
  double residual = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < steps; ++step) {
    for (int index = 0; index < length; ++index) part[index] = (index + step + rank) % 7;
    MPI_Allreduce(part, sum, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    residual += sum[step];
    MPI_Bcast(&residual, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("checksum %.0f\n", residual);
  return MPI_Finalize();
}
