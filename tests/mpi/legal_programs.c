/* Calls that the MPI standard allows, each checked against the value that it defines.

   legal_programs COLLECTIVES KINDS LONG_COUNT HANG_SECONDS. The first two are lists with commas, or `all`. The kinds are:
     plain    predefined datatypes and operations
     derived  one derived datatype on all ranks, and a user's operation that commutes
     ordered  a user's operation that does not commute
     mixed    datatypes that differ between ranks, and have the same signature
     ignored  arguments that MPI ignores differ between ranks, or are no datatype at all
   Each runs with counts from 0 to LONG_COUNT, with and without MPI_IN_PLACE, from every root, on the world, on parts of it and
   between two groups. The first wrong value, error, crash or hang ends the job with a line that starts with "FAILED". */
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

typedef uint64_t Word;
enum Kind { plain, derived, ordered, mixed, ignored, kinds };
static const char* const kind_names[] = {"plain", "derived", "ordered", "mixed", "ignored"};
static const Word untouched = 0xdeadbeef;
/* The last is LONG_COUNT. It takes most of the time, so it runs only on the world and from one root. */
static int counts[] = {0, 1, 2, 3, 5, 60, 1501, 0};
enum { last_count = sizeof counts / sizeof *counts - 1 };
static int hang_s;
#ifdef OPEN_MPI
enum { tick_us = 100000 };
#else
enum { tick_us = 100 };
#endif

/* One call. Between two groups `peers` is the size of the other, and `root` is a rank of the first group. */
static struct {
  MPI_Comm comm;
  int rank, size, peers, is_inter, is_first_group;
  enum Kind kind;
  int count, root, in_place, variant;
} call;
static char doing[200];
static volatile sig_atomic_t ticks;

static void fail(const char* cause) {
  char line[300] = "FAILED: ";
  strcat(strcat(line, doing), cause);
  _exit(write(STDOUT_FILENO, line, strlen(line)) < 0 ? 2 : 1);
}

static void on_crash(int signal) { fail(signal == SIGSEGV ? ": crashes\n" : ": aborts\n"); }

static void on_error(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  fail(": MPI reports an error\n");
}

/* MPICH polls without ever yielding, which takes very long where ranks outnumber cores. */
static void tick(int signal) {
  (void)signal;
  if (++ticks > hang_s * 1000000 / tick_us) fail(": hangs\n");
  sched_yield();
}

/* `blocks` times `call.count` words, next to each other or with a gap after each. */
typedef struct {
  Word* words;
  int blocks, stride, count;
  MPI_Datatype type;
} Buffer;
enum Shape { dense, spaced, column };

static Buffer buffer_of(enum Shape shape, int blocks) {
  /* With no table at all, libraries hang where one rank has no element and another has one of no bytes. */
  if (shape == column && call.count == 0) shape = spaced;
  Buffer buffer = {NULL, blocks, shape == dense ? 1 : 2, shape == column ? 1 : call.count, MPI_UINT64_T};
  const size_t length = (size_t)blocks * call.count * buffer.stride + 1;
  buffer.words = malloc(length * sizeof(Word));
  for (size_t index = 0; index < length; ++index) buffer.words[index] = untouched;
  if (shape == dense) return buffer;
  MPI_Datatype strided;
  const int each = shape == column ? call.count : 1;
  MPI_Type_vector(each, 1, 2, MPI_UINT64_T, &strided);
  MPI_Type_create_resized(strided, 0, 2 * each * sizeof(Word), &buffer.type);
  MPI_Type_commit(&buffer.type);
  MPI_Type_free(&strided);
  return buffer;
}

static void release(Buffer buffer) {
  if (buffer.stride > 1) MPI_Type_free(&buffer.type);
  free(buffer.words);
}

static enum Shape own_shape(int is_sent) {
  if (call.kind == mixed) return (call.rank + is_sent + call.variant) % 2 ? column : dense;
  return call.kind == derived ? spaced + call.variant : call.kind == ordered && call.variant ? spaced : dense;
}

static Word* at(Buffer buffer, int block, int index) { return buffer.words + ((size_t)block * call.count + index) * buffer.stride; }

/* What rank `from` has for rank `to`. The halves are the two terms of a map x -> a x + b. */
static Word value(int from, int to, int index) { return (Word)(3 + 2 * from + 16 * index) << 32 | (Word)(7 * from + 131 * to + index + 1); }

static Word combine(Word left, Word right) {
  if (call.kind != ordered) return left + right;
  const uint32_t a = left >> 32, b = left, c = right >> 32, d = right;
  return (Word)(uint32_t)(a * c) << 32 | (uint32_t)(a * d + b);
}

static void user_operation(void* left, void* right, int* count, MPI_Datatype* type) {
  int bytes;
  MPI_Type_size(*type, &bytes);
  const int stride = *type == MPI_UINT64_T ? 1 : 2;
  for (size_t index = 0; index < *count * (bytes / sizeof(Word)) * stride; index += stride)
    ((Word*)right)[index] = combine(((Word*)left)[index], ((Word*)right)[index]);
}

static MPI_Op commuting, in_order;
static MPI_Op operation(void) { return call.kind == ordered ? in_order : call.kind == derived ? commuting : MPI_SUM; }

static void fill(Buffer buffer, int block, int from, int to) {
  for (int index = 0; index < call.count; ++index) *at(buffer, block, index) = value(from, to, index);
}

enum { all_peers = -1 };
static void check(Buffer buffer, int block, int from, int to) {
  for (int index = 0; index < call.count; ++index) {
    Word expected = value(from == all_peers ? 0 : from, to, index);
    for (int rank = 1; from == all_peers && rank < call.peers; ++rank) expected = combine(expected, value(rank, to, index));
    if (*at(buffer, block, index) != expected) fail(": a wrong value\n");
    if (buffer.stride > 1 && at(buffer, block, index)[1] != untouched) fail(": a gap was written\n");
  }
  if (*at(buffer, buffer.blocks, 0) != untouched) fail(": written past the end\n");
}

static int is_root(void) { return call.is_first_group && call.rank == call.root; }
/* Whether this rank sends to the root, or receives from it. */
static int is_served(void) { return !call.is_inter || !call.is_first_group; }
static int root_argument(void) { return is_served() ? call.root : is_root() ? MPI_ROOT : MPI_PROC_NULL; }

/* What stands where MPI ignores a buffer's arguments. A variable that was never set holds no handle at all. */
static Buffer unused(void* words) {
  Buffer buffer = {words, 0, 1, 0, MPI_DATATYPE_NULL};
  if (call.kind != ignored) return buffer;
  buffer.count = call.rank % 2 ? 0 : 1 << 20;
  buffer.type = call.variant ? (MPI_Datatype)0 : MPI_UINT64_T;
  return buffer;
}

#define ARGUMENTS(buffer) (buffer).words, (buffer).count, (buffer).type

static void bcast(Buffer sent, Buffer received) {
  (void)received;
  if (is_root()) fill(sent, 0, call.root, 0);
  MPI_Bcast(ARGUMENTS(sent), root_argument(), call.comm);
  if (is_served()) check(sent, 0, call.root, 0);
}

static void allreduce(Buffer sent, Buffer received) {
  fill(call.in_place ? received : sent, 0, call.rank, 0);
  MPI_Allreduce(call.in_place ? MPI_IN_PLACE : sent.words, ARGUMENTS(received), operation(), call.comm);
  check(received, 0, all_peers, 0);
  if (!call.in_place) check(sent, 0, call.rank, 0);
}

static void reduce(Buffer sent, Buffer received) {
  const int in_place = call.in_place && is_root();
  fill(in_place ? received : sent, 0, call.rank, 0);
  MPI_Reduce(in_place ? MPI_IN_PLACE : sent.words, is_root() ? received.words : NULL, sent.count, sent.type, operation(), root_argument(), call.comm);
  if (is_root()) check(received, 0, all_peers, 0);
  if (!in_place) check(sent, 0, call.rank, 0);
}

/* In the second variant of plain data, the last rank's block is empty. */
static void reduce_scatter(Buffer sent, Buffer received) {
  if (call.is_inter) return;
  int lengths[call.size];
  for (int rank = 0; rank < call.size; ++rank) lengths[rank] = sent.count;
  if (call.kind == plain && call.variant) lengths[call.size - 1] = 0;
  for (int rank = 0; rank < call.size; ++rank) fill(call.in_place ? received : sent, rank, call.rank, rank);
  MPI_Reduce_scatter(call.in_place ? MPI_IN_PLACE : sent.words, received.words, lengths, sent.type, operation(), call.comm);
  if (lengths[call.rank] > 0) check(received, 0, all_peers, call.rank);
}

static void gather(Buffer sent, Buffer received) {
  const int in_place = call.in_place && is_root();
  fill(in_place ? received : sent, in_place ? call.root : 0, call.rank, 0);
  const Buffer from = in_place ? unused(MPI_IN_PLACE) : sent, to = is_root() || call.is_inter ? received : unused(NULL);
  MPI_Gather(ARGUMENTS(from), ARGUMENTS(to), root_argument(), call.comm);
  for (int rank = 0; is_root() && rank < call.peers; ++rank) check(received, rank, rank, 0);
}

static void scatter(Buffer sent, Buffer received) {
  const int in_place = call.in_place && is_root();
  for (int rank = 0; is_root() && rank < call.peers; ++rank) fill(sent, rank, call.root, rank);
  const Buffer from = is_root() || call.is_inter ? sent : unused(NULL), to = in_place ? unused(MPI_IN_PLACE) : received;
  MPI_Scatter(ARGUMENTS(from), ARGUMENTS(to), root_argument(), call.comm);
  if (is_served() && !in_place) check(received, 0, call.root, call.rank);
}

static void allgather(Buffer sent, Buffer received) {
  fill(call.in_place ? received : sent, call.in_place ? call.rank : 0, call.rank, 0);
  const Buffer from = call.in_place ? unused(MPI_IN_PLACE) : sent;
  MPI_Allgather(ARGUMENTS(from), ARGUMENTS(received), call.comm);
  for (int rank = 0; rank < call.peers; ++rank) check(received, rank, rank, 0);
}

static void alltoall(Buffer sent, Buffer received) {
  for (int rank = 0; rank < call.peers; ++rank) fill(call.in_place ? received : sent, rank, call.rank, rank);
  const Buffer from = call.in_place ? unused(MPI_IN_PLACE) : sent;
  MPI_Alltoall(ARGUMENTS(from), ARGUMENTS(received), call.comm);
  for (int rank = 0; rank < call.peers; ++rank) check(received, rank, rank, call.rank);
}

/* Blocks lie in reverse order, and in the second variant some are empty. */
static int is_left_out(int from, int to) { return call.variant && (from + to) % 3 == 1; }

static void allgatherv(Buffer sent, Buffer received) {
  int lengths[call.peers], offsets[call.peers];
  for (int rank = 0; rank < call.peers; ++rank)
    lengths[rank] = is_left_out(rank, 0) ? 0 : received.count, offsets[rank] = (call.peers - 1 - rank) * received.count;
  fill(call.in_place ? received : sent, call.in_place ? call.peers - 1 - call.rank : 0, call.rank, 0);
  Buffer from = call.in_place ? unused(MPI_IN_PLACE) : sent;
  if (!call.in_place && is_left_out(call.rank, 0)) from.count = 0;
  MPI_Allgatherv(ARGUMENTS(from), received.words, lengths, offsets, received.type, call.comm);
  for (int rank = 0; rank < call.peers; ++rank) {
    if (!is_left_out(rank, 0)) check(received, call.peers - 1 - rank, rank, 0);
  }
}

static void alltoallv(Buffer sent, Buffer received) {
  int out[call.peers], out_at[call.peers], in[call.peers], in_at[call.peers];
  for (int rank = 0; rank < call.peers; ++rank) {
    const int block = call.peers - 1 - rank, is_empty = is_left_out(rank, call.rank);
    out[rank] = is_empty ? 0 : sent.count, out_at[rank] = rank * sent.count;
    in[rank] = is_empty ? 0 : received.count, in_at[rank] = block * received.count;
    fill(call.in_place ? received : sent, call.in_place ? block : rank, call.rank, rank);
  }
  MPI_Alltoallv(call.in_place ? MPI_IN_PLACE : sent.words, out, out_at, sent.type, received.words, in, in_at, received.type, call.comm);
  for (int rank = 0; rank < call.peers; ++rank) {
    if (!is_left_out(rank, call.rank)) check(received, call.peers - 1 - rank, rank, call.rank);
  }
}

static void iallreduce(Buffer sent, Buffer received) {
  MPI_Request request;
  fill(call.in_place ? received : sent, 0, call.rank, 0);
  MPI_Iallreduce(call.in_place ? MPI_IN_PLACE : sent.words, ARGUMENTS(received), operation(), call.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check(received, 0, all_peers, 0);
}

static void ireduce(Buffer sent, Buffer received) {
  MPI_Request request;
  const int in_place = call.in_place && is_root();
  fill(in_place ? received : sent, 0, call.rank, 0);
  MPI_Ireduce(in_place ? MPI_IN_PLACE : sent.words, is_root() ? received.words : NULL, sent.count, sent.type, operation(), call.root, call.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (is_root()) check(received, 0, all_peers, 0);
}

static void ibcast(Buffer sent, Buffer received) {
  MPI_Request request;
  (void)received;
  if (is_root()) fill(sent, 0, call.root, 0);
  MPI_Ibcast(ARGUMENTS(sent), call.root, call.comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check(sent, 0, call.root, 0);
}

static void barrier(Buffer sent, Buffer received) {
  (void)sent, (void)received;
  MPI_Barrier(call.comm);
}

enum { is_rooted = 1, has_blocks = 2, reduces = 4, has_place = 8, only_by_name = 16 };
static const struct Collective {
  const char* name;
  void (*run)(Buffer sent, Buffer received);
  int traits;
} collectives[] = {{"bcast", bcast, is_rooted},
                   {"allreduce", allreduce, reduces | has_place},
                   {"reduce", reduce, is_rooted | reduces | has_place},
                   {"reduce_scatter", reduce_scatter, has_blocks | reduces | has_place},
                   {"gather", gather, is_rooted | has_blocks | has_place},
                   {"scatter", scatter, is_rooted | has_blocks | has_place},
                   {"allgather", allgather, has_blocks | has_place},
                   {"alltoall", alltoall, has_blocks | has_place},
                   {"barrier", barrier, 0},
                   /* No table reaches these, so `all` leaves them out. They run within one group. */
                   {"allgatherv", allgatherv, has_blocks | has_place | only_by_name},
                   {"alltoallv", alltoallv, has_blocks | has_place | only_by_name},
                   {"iallreduce", iallreduce, reduces | has_place | only_by_name},
                   {"ireduce", ireduce, is_rooted | reduces | has_place | only_by_name},
                   {"ibcast", ibcast, is_rooted | only_by_name}};

static int applies(enum Kind kind, int traits) {
  if (kind == plain) return 1;
  if (traits & reduces) return kind == derived || kind == ordered;
  return kind == ignored ? traits & has_blocks : traits != 0 && kind != ordered;
}

static long run_calls(const struct Collective* collective, int is_world) {
  const int traits = collective->traits;
  const int roots = !(traits & is_rooted) ? 1 : call.is_first_group ? call.size : call.peers;
  const int places = (traits & has_place) && !call.is_inter ? 2 : 1;
  long calls = 0;
  for (int size = 0; size < last_count + is_world; ++size) {
    call.count = counts[size];
    for (int turn = 0; turn < 2 * places * roots; ++turn) {
      call.variant = turn % 2, call.in_place = turn / 2 % places, call.root = turn / 2 / places;
      if (size == last_count && call.root != roots / 2) continue;
      snprintf(doing, sizeof doing, "%s %s, variant %d, of %d words on %d ranks%s, root %d%s", collective->name, kind_names[call.kind], call.variant,
               call.count, call.size, call.is_inter ? " and another group" : "", call.root, call.in_place ? ", in place" : "");
      const int blocks = !(traits & has_blocks) ? 1 : call.peers;
      const Buffer sent = buffer_of(own_shape(1), blocks), received = buffer_of(own_shape(0), blocks);
      ticks = 0;
      collective->run(sent, received);
      release(sent), release(received);
      ++calls;
    }
  }
  return calls;
}

static int is_listed(const char* name, const char* list) {
  char padded[300], wanted[40];
  snprintf(padded, sizeof padded, ",%s,", list);
  snprintf(wanted, sizeof wanted, ",%s,", name);
  return strcmp(list, "all") == 0 || strstr(padded, wanted) != NULL;
}

int main(int count, char** words) {
  if (count != 5) return fputs("usage: legal_programs COLLECTIVES KINDS LONG_COUNT HANG_SECONDS\n", stderr), 2;
  counts[last_count] = atoi(words[3]);
  hang_s = atoi(words[4]);
  MPI_Init(&count, &words);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Op_create(user_operation, 1, &commuting);
  MPI_Op_create(user_operation, 0, &in_order);
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  signal(SIGSEGV, on_crash), signal(SIGABRT, on_crash);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, tick_us}, {0, tick_us}}, NULL);
  /* The world; all but one rank, backwards; the odd and the even ranks; and those two as groups. */
  MPI_Comm comms[4] = {MPI_COMM_WORLD};
  MPI_Comm_split(MPI_COMM_WORLD, rank == 1, -rank, &comms[1]);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &comms[2]);
  MPI_Intercomm_create(comms[2], 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &comms[3]);
  long calls = 0;
  for (int comm = 0; comm < 4; ++comm) {
    call.comm = comms[comm];
    MPI_Comm_rank(call.comm, &call.rank);
    MPI_Comm_size(call.comm, &call.size);
    MPI_Comm_test_inter(call.comm, &call.is_inter);
    call.peers = call.size;
    if (call.is_inter) MPI_Comm_remote_size(call.comm, &call.peers);
    call.is_first_group = !call.is_inter || rank % 2 == 0;
    for (size_t each = 0; each < sizeof collectives / sizeof *collectives; ++each) {
      if ((collectives[each].traits & only_by_name) && (call.is_inter || strcmp(words[1], "all") == 0)) continue;
      for (call.kind = plain; call.kind < kinds; ++call.kind) {
        if (is_listed(collectives[each].name, words[1]) && is_listed(kind_names[call.kind], words[2]) && applies(call.kind, collectives[each].traits))
          calls += run_calls(&collectives[each], comm == 0);
      }
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  if (rank == 0) printf("%ld calls were right\n", calls);
  MPI_Finalize();
  return 0;
}
