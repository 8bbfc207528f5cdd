// Prints the bytes that each rank's TCP sockets send in one call of a collective. It shows which
// algorithm ran in any MPI library, once that is made to use TCP.
// Usage: sent_bytes COLLECTIVE BYTES... [COLLECTIVE BYTES...]...
// A collective is allreduce, reduce, bcast, allgather or alltoall, with :ROOT if that is not 0;
// `send` is one message from the first rank to the last, and `nothing` only the barrier that
// follows every call.
#include <linux/tcp.h>
#include <mpi.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cctype>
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

void nap() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

void call(const std::string& name, std::vector<double>& input, std::vector<double>& output,
          int count) {
  MPI_Comm all = MPI_COMM_WORLD;
  const std::size_t colon = name.find(':');
  const std::string collective = name.substr(0, colon);
  const int root = colon == std::string::npos ? 0 : std::stoi(name.substr(colon + 1));
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(all, &rank);
  MPI_Comm_size(all, &ranks);
  if (collective == "send" && rank == 0)
    MPI_Send(input.data(), count, MPI_DOUBLE, ranks - 1, 0, all);
  if (collective == "send" && rank == ranks - 1)
    MPI_Recv(output.data(), count, MPI_DOUBLE, 0, 0, all, MPI_STATUS_IGNORE);
  if (collective == "allreduce")
    MPI_Allreduce(input.data(), output.data(), count, MPI_DOUBLE, MPI_SUM, all);
  if (collective == "reduce")
    MPI_Reduce(input.data(), output.data(), count, MPI_DOUBLE, MPI_SUM, root, all);
  if (collective == "bcast") MPI_Bcast(input.data(), count, MPI_DOUBLE, root, all);
  if (collective == "allgather")
    MPI_Allgather(input.data(), count, MPI_DOUBLE, output.data(), count, MPI_DOUBLE, all);
  if (collective == "alltoall")
    MPI_Alltoall(input.data(), count, MPI_DOUBLE, output.data(), count, MPI_DOUBLE, all);
  MPI_Barrier(all);
}

}  // namespace

// Libraries spin in these two while they wait. A nap lets many ranks share few cores.
extern "C" int sched_yield() noexcept {
  nap();
  return 0;
}

extern "C" int epoll_wait(int epoll, epoll_event* events, int most, int timeout_ms) {
  const int ready = epoll_pwait(epoll, events, most, timeout_ms, nullptr);
  if (ready == 0 && timeout_ms == 0) nap();
  return ready;
}

int main(int count, char** arguments) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::string collective;
  for (int index = 1; index < count; ++index) {
    if (std::isdigit(static_cast<unsigned char>(arguments[index][0])) == 0) {
      collective = arguments[index];
      continue;
    }
    const auto elements = static_cast<int>(std::strtol(arguments[index], nullptr, 10) / 8);
    const bool has_blocks =
        collective.starts_with("allgather") || collective.starts_with("alltoall");
    std::vector<double> input(static_cast<std::size_t>(elements) * (has_blocks ? ranks : 1));
    std::vector<double> output(input.size());
    // Some libraries change algorithm after the first few calls, and all have traffic of their own
    // now and then, so the count is the median of the later calls.
    constexpr int early_calls = 3;
    std::array<double, 5> counts{};
    for (int repeat = 0; repeat < early_calls; ++repeat) call(collective, input, output, elements);
    for (double& sent : counts) {
      const double before = tcp_bytes_sent();
      call(collective, input, output, elements);
      sent = tcp_bytes_sent() - before;
    }
    std::ranges::sort(counts);
    const double each = counts[counts.size() / 2];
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
