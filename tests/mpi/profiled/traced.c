/* traced kinds: every kind of call that a trace holds, each with a size of its own, on 4 ranks.
   traced ring STEPS: many short messages. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static int rank, ranks, left, right;
static char out[4096], in[4096], room[8192];

static void messages(void) {
  MPI_Request requests[2];
  int done = 0, index;
  MPI_Sendrecv(out, 101, MPI_CHAR, right, 0, in, 999, MPI_CHAR, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

  MPI_Irecv(in, 999, MPI_CHAR, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Ssend(out, 102, MPI_CHAR, right, 1, MPI_COMM_WORLD);
  while (!done) MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);

  MPI_Buffer_attach(room, sizeof room);
  MPI_Bsend(out, 103, MPI_CHAR, right, 2, MPI_COMM_WORLD);
  MPI_Message message;
  MPI_Mprobe(left, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(in, 999, MPI_CHAR, &message, MPI_STATUS_IGNORE);

  MPI_Recv_init(in, 104, MPI_CHAR, left, 3, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(out, 104, MPI_CHAR, right, 3, MPI_COMM_WORLD, &requests[1]);
  for (int turn = 0; turn < 3; turn++) {
    MPI_Startall(2, requests);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);

  MPI_Irecv(in, 1, MPI_CHAR, left, 77, MPI_COMM_WORLD, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static void collectives(void) {
  MPI_Comm half, line;
  MPI_Request request;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  MPI_Ibcast(in, 105, MPI_CHAR, 1, half, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  const int counts[4] = {106, 106, 106, 106}, places[4] = {0, 200, 400, 600};
  MPI_Alltoallv(out, counts, places, MPI_CHAR, in, counts, places, MPI_CHAR, MPI_COMM_WORLD);
  const int uneven[4] = {107, 107, 108, 108};
  MPI_Gatherv(out, uneven[rank], MPI_CHAR, in, uneven, places, MPI_CHAR, 3, MPI_COMM_WORLD);

  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){0}, 0, &line);
  MPI_Neighbor_alltoall(out, 109, MPI_CHAR, in, 109, MPI_CHAR, line);
}

static void ring(int steps) {
  for (int step = 0; step < steps; step++) {
    MPI_Request requests[8];
    for (int tag = 0; tag < 4; tag++) {
      MPI_Irecv(in + 1024 * tag, 256 << tag % 3, MPI_CHAR, left, tag, MPI_COMM_WORLD, &requests[tag]);
      MPI_Isend(out, 256 << tag % 3, MPI_CHAR, right, tag, MPI_COMM_WORLD, &requests[4 + tag]);
    }
    MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
    if (step % 10 == 0) MPI_Allreduce(out, in, 8, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
  }
}

int main(int count, char **words) {
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  left = (rank + ranks - 1) % ranks;
  right = (rank + 1) % ranks;
  if (strcmp(words[1], "ring") == 0) {
    ring(atoi(words[2]));
  } else {
    messages();
    collectives();
  }
  return MPI_Finalize();
}
