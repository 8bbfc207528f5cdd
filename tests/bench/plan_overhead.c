/* plan_overhead BYTES...: the time of MPI_Allreduce under the preloaded library over that of the library's own function,
   which is called past it in the same launch. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef int Allreduce(const void*, void*, int, MPI_Datatype, MPI_Op, MPI_Comm);
static double in[1 << 20], out[1 << 20];
static int ascending(const void* one, const void* other) { return *(const double*)one > *(const double*)other ? 1 : -1; }

int main(int count, char** words) {
  enum { rounds = 101 };
  int rank;
  Dl_info library;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &library);
  Allreduce* const ways[] = {(Allreduce*)dlsym(dlopen(library.dli_fname, RTLD_LAZY), "PMPI_Allreduce"), MPI_Allreduce};
  for (int index = 0; index < 1 << 20; ++index) in[index] = index;
  for (int word = 1; word < count; ++word) {
    const int length = atoi(words[word]) / 8, repeats = 2 + 20000 / (20 + length);
    double ratios[rounds], seconds[2];
    for (int turn = 0; turn < 2 * rounds; ++turn) {
      const int way = (turn + turn / 2) % 2;
      ways[way](in, out, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      for (int repeat = 0; repeat < repeats; ++repeat) ways[way](in, out, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      seconds[way] = MPI_Wtime() - start;
      if (turn % 2) ratios[turn / 2] = seconds[1] / seconds[0];
    }
    qsort(ratios, rounds, sizeof *ratios, ascending);
    if (rank == 0) printf("%s %.4f\n", words[word], ratios[rounds / 2]);
  }
  return MPI_Finalize();
}
