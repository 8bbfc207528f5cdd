/* Programs whose calls are known, for the profiler's tests. The first argument picks one. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static double in[1 << 17], out[1 << 17];
static int rank, size;

static void keep_first(void* from, void* to, int* count, MPI_Datatype* type) {
  (void)type;
  memcpy(to, from, *count * sizeof(double));
}

static int count_freed(MPI_Comm comm, int key, void* value, void* freed) {
  (void)comm, (void)key, (void)value;
  ++*(int*)freed;
  return MPI_SUCCESS;
}

static void every_kind(void) {
  MPI_Comm world = MPI_COMM_WORLD, half;
  MPI_Op ordered;
  MPI_Datatype triple;
  int counts[64], places[64];
  for (int i = 0; i < size; ++i) counts[i] = 5, places[i] = 5 * i;
  MPI_Op_create(keep_first, 0, &ordered);
  MPI_Type_contiguous(3, MPI_INT, &triple);
  MPI_Type_commit(&triple);
  for (int i = 0; i < 100; ++i) MPI_Allreduce(in, out, 100, MPI_DOUBLE, MPI_SUM, world);
  for (int i = 0; i < 3; ++i) MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_MAX, world);
  for (int i = 0; i < 2; ++i) MPI_Reduce(in, out, 4, MPI_DOUBLE, ordered, 1, world);
  MPI_Bcast(in, 7, triple, 0, world);
  MPI_Barrier(world);
  /* What the standard says is ignored is left invalid. */
  if (rank == 0) {
    MPI_Gather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, out, 6, MPI_FLOAT, 0, world);
    MPI_Scatter(in, 9, MPI_CHAR, MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, 0, world);
  } else {
    MPI_Gather(in, 6, MPI_FLOAT, NULL, -1, MPI_DATATYPE_NULL, 0, world);
    MPI_Scatter(NULL, -1, MPI_DATATYPE_NULL, out, 9, MPI_CHAR, 0, world);
  }
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 2, MPI_LONG, world);
  MPI_Alltoall(in, 11, MPI_DOUBLE, out, 11, MPI_DOUBLE, world);
  MPI_Reduce_scatter(in, out, counts, MPI_DOUBLE, MPI_MIN, world);
  MPI_Alltoallv(in, counts, places, MPI_INT, out, counts, places, MPI_INT, world);
  MPI_Comm_split(world, rank % 2, 0, &half);
  for (int i = 0; i < 40; ++i) MPI_Bcast(in, 16, MPI_DOUBLE, 0, half);
  /* One rank frees it only after a message that the other sends once it has. */
  if (rank >= 2) MPI_Recv(out, 0, MPI_INT, rank - 2, 0, world, MPI_STATUS_IGNORE);
  MPI_Comm_free(&half);
  if (rank < 2) MPI_Send(in, 0, MPI_INT, rank + 2, 0, world);
  MPI_Type_free(&triple);
}

/* Long sums, after one short reduction that may not commute. */
static void sums(int is_ordered) {
  MPI_Op op = MPI_SUM;
  if (is_ordered) MPI_Op_create(keep_first, 0, &op);
  MPI_Allreduce(in, out, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
  /* Under a table they are quicker, as on the pretended machine. */
  const int calls = getenv("OMPI_MCA_coll_tuned_dynamic_rules_filename") ? 1 : 100;
  for (int i = 0; i < calls; ++i) MPI_Allreduce(in, out, 1 << 15, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* The root of each Bcast sends one long element, so every rank does so equally often. */
static void mixed(void) {
  MPI_Datatype row;
  MPI_Type_contiguous(4, MPI_DOUBLE, &row);
  MPI_Type_commit(&row);
  for (int root = 0; root < size; ++root) MPI_Bcast(in, rank == root ? 1 : 4, rank == root ? row : MPI_DOUBLE, root, MPI_COMM_WORLD);
  MPI_Alltoall(in, 1, row, out, 1, row, MPI_COMM_WORLD);
  MPI_Allgather(MPI_IN_PLACE, rank, MPI_DOUBLE, out, 1, MPI_DOUBLE, MPI_COMM_WORLD);
  MPI_Scatter(in, 1, rank == 0 ? MPI_DOUBLE : (MPI_Datatype)0, out, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

/* Rank 0 broadcasts and frees, none of which waits, and only then lets the others begin. */
static void ahead(void) {
  enum { copies = 30 };
  MPI_Comm own[copies];
  for (int i = 0; i < copies; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
  while (rank != 0 && access("done", F_OK) != 0) usleep(1000);
  for (int i = 0; i < 40; ++i) MPI_Bcast(in, 1, MPI_CHAR, 0, MPI_COMM_WORLD);
  int freed = 0, key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_freed, &key, &freed);
  for (int i = 0; i < copies; ++i) {
    MPI_Comm_set_attr(own[i], key, NULL);
    MPI_Bcast(in, 0, MPI_CHAR, 0, own[i]);
    MPI_Comm_free(&own[i]);
  }
  if (rank == 0) printf("%d freed\n", freed), fclose(fopen("done", "w"));
}

static void stall(void) {
  for (int i = 0; i < 50; ++i) MPI_Barrier(MPI_COMM_WORLD);
  sleep(1);
  fclose(fopen("stalled", "w"));
  sleep(300);
}

/* Prints how long the last rank really slept. */
static void late(void) {
  double slept = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < 40; ++i) {
    const double start = MPI_Wtime();
    if (rank == size - 1) usleep(30000);
    slept += MPI_Wtime() - start;
    MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == size - 1) printf("slept %f\n", slept);
}

static void* reduce_often(void* ranks) {
  for (int i = 0; i < 200; ++i) {
    double value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, *(MPI_Comm*)ranks);
  }
  return NULL;
}

static void threads(void) {
  MPI_Comm own[3];
  pthread_t thread[3];
  for (int i = 0; i < 3; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
  for (int i = 0; i < 3; ++i) pthread_create(&thread[i], NULL, reduce_often, &own[i]);
  for (int i = 0; i < 3; ++i) pthread_join(thread[i], NULL);
}

static void many_sizes(int sizes) {
  struct rusage usage;
  for (int bytes = 1; bytes <= sizes; ++bytes) MPI_Bcast(in, bytes, MPI_CHAR, 0, MPI_COMM_WORLD);
  getrusage(RUSAGE_SELF, &usage);
  if (rank == 0) printf("peak %ld KiB\n", usage.ru_maxrss);
}

int main(int count, char** words) {
  int provided = 0;
  const char* const job = count > 1 ? words[1] : "";
  const int number = count > 2 ? atoi(words[2]) : 0;
  const int is_threaded = strcmp(job, "threads") == 0;
  MPI_Init_thread(&count, &words, is_threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (strcmp(job, "kinds") == 0) every_kind();
  if (strcmp(job, "late") == 0) late();
  if (strstr(job, "sums")) sums(strstr(job, "ordered") != NULL);
  if (strcmp(job, "mixed") == 0) mixed();
  if (strcmp(job, "ahead") == 0) ahead();
  if (strcmp(job, "stall") == 0) stall();
  if (strcmp(job, "sizes") == 0) many_sizes(number);
  if (is_threaded) threads();
  if (strcmp(job, "crash") == 0 && rank == 1) abort();
  if (strcmp(job, "echo") == 0 && rank == 0) {
    for (int letter = getchar(); letter != EOF; letter = getchar()) putchar(letter);
  }
  MPI_Finalize();
  return strcmp(job, "echo") == 0 && rank == 0 ? number : 0;
}
