// Prints the bytes that each rank's TCP sockets send in one call of a collective. It shows which
// algorithm ran in any MPI library, once that is made to use TCP.
// Usage: sent_bytes allreduce|reduce|bcast|allgather|alltoall BYTES...
#include <linux/tcp.h>
#include <mpi.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

double tcp_bytes_sent() {
  constexpr int most_descriptors = 1024;
  double total = 0;
  for (int descriptor = 0; descriptor < most_descriptors; ++descriptor) {
    tcp_info info{};
    socklen_t length = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &length) == 0) {
      total += static_cast<double>(info.tcpi_bytes_sent - info.tcpi_bytes_retrans);
    }
  }
  return total;
}

void call(const std::string& collective, std::vector<double>& input, std::vector<double>& output,
          int count) {
  MPI_Comm all = MPI_COMM_WORLD;
  if (collective == "allreduce")
    MPI_Allreduce(input.data(), output.data(), count, MPI_DOUBLE, MPI_SUM, all);
  if (collective == "reduce")
    MPI_Reduce(input.data(), output.data(), count, MPI_DOUBLE, MPI_SUM, 0, all);
  if (collective == "bcast") MPI_Bcast(input.data(), count, MPI_DOUBLE, 0, all);
  if (collective == "allgather")
    MPI_Allgather(input.data(), count, MPI_DOUBLE, output.data(), count, MPI_DOUBLE, all);
  if (collective == "alltoall")
    MPI_Alltoall(input.data(), count, MPI_DOUBLE, output.data(), count, MPI_DOUBLE, all);
  MPI_Barrier(all);
}

}  // namespace

int main(int count, char** arguments) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int index = 2; index < count; ++index) {
    const auto elements = static_cast<int>(std::strtol(arguments[index], nullptr, 10) / 8);
    std::vector<double> input(static_cast<std::size_t>(elements) * ranks);
    std::vector<double> output(input.size());
    call(arguments[1], input, output, elements);
    // Some libraries change algorithm after the first few calls.
    constexpr int calls = 6;
    const double before = tcp_bytes_sent();
    for (int repeat = 0; repeat < calls; ++repeat) call(arguments[1], input, output, elements);
    const double each = (tcp_bytes_sent() - before) / calls;
    std::vector<double> by_rank(ranks);
    MPI_Gather(&each, 1, MPI_DOUBLE, by_rank.data(), 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int other = 0; rank == 0 && other < ranks; ++other)
      std::cout << by_rank[other] << (other + 1 < ranks ? ' ' : '\n');
  }
  std::cout.flush();
  MPI_Barrier(MPI_COMM_WORLD);
  // MPICH 4.0 over UCX's TCP can hang in MPI_Finalize while a peer closes its end.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  MPI_Abort(MPI_COMM_WORLD, 0);
}
