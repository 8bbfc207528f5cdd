// Times a ping-pong, an Allreduce and an Allgather, and prints them in the layout of OSU's tables.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { largest_bytes = 1 << 18, most_repeats = 41 };
enum Call { pingpong, allreduce, allgather };

static int rank, ranks;
static char *sent, *received;

static int ascending(const void* first, const void* second) {
  const double difference = *(const double*)first - *(const double*)second;
  return (difference > 0) - (difference < 0);
}

static double time_once_us(enum Call call, int bytes) {
  const MPI_Comm all = MPI_COMM_WORLD;
  MPI_Barrier(all);
  const double start_s = MPI_Wtime();
  if (call == allreduce) MPI_Allreduce(sent, received, bytes / 4, MPI_FLOAT, MPI_SUM, all);
  if (call == allgather) MPI_Allgather(sent, bytes, MPI_CHAR, received, bytes, MPI_CHAR, all);
  if (call == pingpong && rank == 0) MPI_Send(sent, bytes, MPI_CHAR, 1, 0, all);
  if (call == pingpong && rank < 2)
    MPI_Recv(received, bytes, MPI_CHAR, 1 - rank, 0, all, MPI_STATUS_IGNORE);
  if (call == pingpong && rank == 1) MPI_Send(sent, bytes, MPI_CHAR, 0, 0, all);
  return (MPI_Wtime() - start_s) * (call == pingpong ? 0.5e6 : 1e6);
}

static void print_table(enum Call call, const char* title, int last_bytes) {
  if (rank == 0) {
    printf("\n# OSU MPI %sLatency Test\n# Size  %s\n", title,
           call == pingpong ? "Latency (us)" : "Avg Latency(us)  Min Latency(us)  Max Latency(us)");
  }
  for (int bytes = 16; bytes <= last_bytes; bytes *= 2) {
    const int repeats = bytes <= 2048 ? most_repeats : bytes <= 16384 ? 11 : 5;
    double times_us[most_repeats];
    time_once_us(call, bytes);
    for (int repeat = 0; repeat < repeats; ++repeat) times_us[repeat] = time_once_us(call, bytes);
    // The median, since a shared machine stalls now and then.
    qsort(times_us, (size_t)repeats, sizeof(double), ascending);
    const double own_us = times_us[repeats / 2];
    double sum_us = 0, least_us = 0, most_us = 0;
    MPI_Reduce(&own_us, &sum_us, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Reduce(&own_us, &least_us, 1, MPI_DOUBLE, MPI_MIN, 0, MPI_COMM_WORLD);
    MPI_Reduce(&own_us, &most_us, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank != 0) continue;
    if (call == pingpong)
      printf("%-10d %12.2f\n", bytes, own_us);
    else
      printf("%-10d %12.2f %12.2f %12.2f\n", bytes, sum_us / ranks, least_us, most_us);
  }
}

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  sent = calloc(largest_bytes, 1);
  received = calloc(largest_bytes, (size_t)ranks);
  print_table(pingpong, "", largest_bytes / 2);
  print_table(allreduce, "Allreduce ", largest_bytes);
  print_table(allgather, "Allgather ", largest_bytes / 4);
  return MPI_Finalize();
}
