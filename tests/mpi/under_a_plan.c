/* under_a_plan JOB: what a library that takes over collectives could get wrong. It prints "right", or exits with 1. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { length = 1000 };
static int rank, ranks;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "rank %d: %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void sum_on(MPI_Comm comm, int seed) {
  double values[length];
  for (int index = 0; index < length; ++index) values[index] = seed + index;
  MPI_Allreduce(MPI_IN_PLACE, values, length, MPI_DOUBLE, MPI_SUM, comm);
  for (int index = 0; index < length; ++index) require(values[index] == ranks * (seed + index), "a wrong sum");
}

static void wildcards(void) {
  int got = -1, has_come;
  MPI_Request request;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  sum_on(MPI_COMM_WORLD, 1);
  MPI_Test(&request, &has_come, MPI_STATUS_IGNORE);
  require(!has_come, "a message came that the program never sent");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  require(got == (rank + ranks - 1) % ranks, "a wrong message");
}

static int last_error;
static void note_error(MPI_Comm* comm, int* code, ...) { (void)comm, MPI_Error_class(*code, &last_error); }
static void expect(int error, int status) {
  require(last_error == error && (status == MPI_SUCCESS) == (error == MPI_SUCCESS), "the handler got another error");
  last_error = MPI_SUCCESS;
}

static void errors(void) {
  MPI_Comm comm;
  MPI_Errhandler handler;
  double values[8] = {0};
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  expect(MPI_ERR_OP, MPI_Allreduce(MPI_IN_PLACE, values, 8, MPI_DOUBLE, MPI_BAND, comm));
  expect(MPI_ERR_COUNT, MPI_Allreduce(MPI_IN_PLACE, values, -1, MPI_DOUBLE, MPI_SUM, comm));
  expect(MPI_ERR_TYPE, MPI_Bcast(values, 8, MPI_DATATYPE_NULL, 0, comm));
  expect(MPI_ERR_ROOT, MPI_Bcast(values, 8, MPI_DOUBLE, ranks, comm));
  expect(rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS, MPI_Bcast(values, rank == 1 ? 4 : 8, MPI_DOUBLE, 0, comm));
  sum_on(comm, 2);
}

static MPI_Comm lanes[3];
static void* work_in_lane(void* lane) {
  const int number = (int)((MPI_Comm*)lane - lanes);
  for (int turn = 0; turn < 50; ++turn) sum_on(lanes[number], 100 * number + turn);
  return NULL;
}

static void threads(void) {
  pthread_t workers[3];
  for (int lane = 0; lane < 3; ++lane) MPI_Comm_dup(MPI_COMM_WORLD, &lanes[lane]);
  for (int lane = 0; lane < 3; ++lane) pthread_create(&workers[lane], NULL, work_in_lane, &lanes[(lane + rank) % 3]);
  for (int lane = 0; lane < 3; ++lane) pthread_join(workers[lane], NULL);
  double values[length] = {0};
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, values, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int sum_at_the_end(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  sum_on(MPI_COMM_WORLD, 3);
  return MPI_SUCCESS;
}

static void corners(void) {
  static const int constants[length] = {4, 5, [length - 1] = 6};
  int copy[length], key;
  MPI_Bcast(rank == 0 ? (void*)constants : copy, length, MPI_INT, 0, MPI_COMM_WORLD);
  require(rank == 0 || memcmp(copy, constants, sizeof copy) == 0, "a wrong broadcast");
  /* A freed communicator's handle comes back with its ranks in another order. */
  for (int turn = 0; turn < 40; ++turn) {
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + turn) % ranks, &comm);
    copy[0] = rank;
    MPI_Bcast(copy, length, MPI_INT, 0, comm);
    require((copy[0] + turn) % ranks == 0, "another root");
    MPI_Comm_free(&comm);
  }
  /* Odd ranks make their last call inside MPI_Finalize. */
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_the_end, &key, NULL);
  rank % 2 ? MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL) : sum_at_the_end(MPI_COMM_SELF, key, NULL, NULL);
}

static void repeats(void) {
  static double values[10000];
  for (int turn = 0; turn < 40; ++turn) {
    values[9999] = rank + turn;
    MPI_Bcast(values, 10000, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    require(values[9999] == turn, "a wrong broadcast");
  }
}

int main(int count, char** words) {
  static const struct { const char* name; void (*run)(void); } jobs[] = {
      {"wildcards", wildcards}, {"errors", errors}, {"threads", threads}, {"corners", corners}, {"repeats", repeats}};
  int level;
  MPI_Init_thread(&count, &words, strcmp(words[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (size_t job = 0; job < sizeof jobs / sizeof *jobs; ++job) {
    if (strcmp(words[1], jobs[job].name) == 0) jobs[job].run();
  }
  if (rank == 0) puts("right");
  return MPI_Finalize();
}
