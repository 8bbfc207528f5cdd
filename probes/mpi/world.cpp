#include "probes/mpi/world.hpp"

#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <fstream>
#include <iomanip>
#include <limits>
#include <map>
#include <set>
#include <sstream>
#include <thread>
#include <utility>

namespace collcast::probe {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

std::string cpu_fact(int cpu, const std::string& name) {
  return first_line("/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/" + name);
}

int socket_of(int cpu) {
  return static_cast<int>(to_number(cpu_fact(cpu, "physical_package_id")).value_or(0));
}

/// Counts a kernel list such as `0-3,64`.
int count_listed(const std::string& list) {
  double count = 0;
  for (const std::string& item : split(list, ',')) {
    const std::vector<std::string> ends = split(item, '-');
    count += to_number(ends.back()).value_or(0) - to_number(ends.front()).value_or(0) + 1;
  }
  return static_cast<int>(count);
}

}  // namespace

std::string library_name() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::istringstream first_clause(text.substr(0, text.find_first_of(std::string(",\n\0", 3))));
  std::vector<std::string> words;
  for (std::string word; first_clause >> word;) {
    if (word != "Version:") words.push_back(word);
  }
  return join(words, " ");
}

Communicator::Communicator(MPI_Comm handle) : handle_(handle) {
  if (handle == MPI_COMM_NULL) return;
  MPI_Comm_rank(handle, &rank_);
  MPI_Comm_size(handle, &size_);
}

Communicator::Communicator(Communicator&& other) noexcept
    : handle_(std::exchange(other.handle_, MPI_COMM_NULL)),
      rank_(other.rank_),
      size_(other.size_) {}

Communicator& Communicator::operator=(Communicator&& other) noexcept {
  std::swap(handle_, other.handle_);
  rank_ = other.rank_;
  size_ = other.size_;
  return *this;
}

Communicator::~Communicator() {
  // Freeing is collective, and a failing rank unwinds alone.
  if (handle_ != MPI_COMM_NULL && std::uncaught_exceptions() == 0) MPI_Comm_free(&handle_);
}

Communicator Communicator::of(const std::vector<int>& members) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto place = std::ranges::find(members, rank);
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, place == members.end() ? MPI_UNDEFINED : 0,
                 static_cast<int>(place - members.begin()), &handle);
  return Communicator(handle);
}

Communicator Communicator::of_first(int count, int stride) {
  std::vector<int> members(static_cast<std::size_t>(count));
  for (int member = 0; member < count; ++member) members[member] = member * stride;
  return of(members);
}

void Communicator::synchronise() const {
  constexpr int tag = 100;
  for (int distance = 1; distance < size_; distance *= 2) {
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, (rank_ + distance) % size_, tag, nullptr, 0, MPI_BYTE,
                 (rank_ + size_ - distance) % size_, tag, handle_, MPI_STATUS_IGNORE);
  }
}

double Communicator::largest(double value) const {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, handle_);
  return value;
}

World::World() : host_(MPI_MAX_PROCESSOR_NAME, '\0'), library_(library_name()) {
  int size = 0;
  int length = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Get_processor_name(host_.data(), &length);
  host_.resize(static_cast<std::size_t>(length));

  MPI_Comm shared = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
  const Communicator node(shared);
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  const int cpu = sched_getcpu();
  const auto online = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  std::set<int> sockets;
  for (int other = 0; other < online; ++other) sockets.insert(socket_of(other));
  const Location own{.node = static_cast<int>(-node.largest(-rank_)),
                     .socket = socket_of(cpu),
                     .cpu = cpu,
                     .allowed_cpus = CPU_COUNT(&allowed),
                     .threads_per_core = count_listed(cpu_fact(cpu, "thread_siblings_list")),
                     .online_cpus = online,
                     .sockets = static_cast<int>(sockets.size()),
                     .kernel = static_cast<int>(
                         std::hash<std::string>()(first_line("/proc/sys/kernel/random/boot_id")))};
  locations_.resize(static_cast<std::size_t>(size));
  MPI_Allgather(&own, sizeof own, MPI_BYTE, locations_.data(), sizeof own, MPI_BYTE,
                MPI_COMM_WORLD);
}

std::vector<int> World::first_of_each_node() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size(); ++rank) {
    if (locations_[rank].node == rank) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> World::ranks_on(int node) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size(); ++rank) {
    if (locations_[rank].node == node) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> World::pair_at(const std::string& level) const {
  for (int rank = 1; rank < size(); ++rank) {
    const char* const on_node =
        locations_[rank].socket == locations_[0].socket ? intra_socket : inter_socket;
    if (level == (locations_[rank].node == 0 ? on_node : inter_node)) return {0, rank};
  }
  return {};
}

std::vector<int> World::crowd_of_pairs(bool between_nodes) const {
  std::vector<int> here = ranks_on(0);
  std::vector<int> pairs;
  if (!between_nodes) {
    pairs.assign(here.begin(), here.end() - std::ssize(here) % 2);
  } else if (const std::vector<int> pair = pair_at(inter_node); !pair.empty()) {
    const std::vector<int> there = ranks_on(locations_[pair[1]].node);
    for (std::size_t index = 0; index < std::min(here.size(), there.size()); ++index) {
      pairs.insert(pairs.end(), {here[index], there[index]});
    }
  }
  return pairs.size() < 4 ? std::vector<int>() : pairs;
}

std::vector<int> World::first_ranks(int count, int per_node) const {
  std::map<int, int> count_on;
  std::vector<int> members;
  for (int rank = 0; rank < size() && std::ssize(members) < count; ++rank) {
    if (per_node == 0 || ++count_on[locations_[rank].node] <= per_node) members.push_back(rank);
  }
  if (std::ssize(members) < count) {
    throw Error("cannot time " + std::to_string(count) + " ranks" +
                (per_node == 0 ? "" : ", " + std::to_string(per_node) + " on a node,") +
                " in a launch of " + std::to_string(size()));
  }
  return members;
}

Layout World::layout_of(const std::vector<int>& members) const {
  std::map<int, int> count_on;
  Layout layout{.ranks = static_cast<Rank>(members.size())};
  for (const int rank : members)
    layout.ranks_per_node = std::max(layout.ranks_per_node, ++count_on[locations_[rank].node]);
  if (layout.ranks_per_node > 1 && locations_[members[1]].node != locations_[members[0]].node)
    layout.placement = Placement::cyclic;
  return layout;
}

MeasurementSet World::description() const {
  const Location& first = locations_[0];
  MeasurementSet set{
      .sockets_per_node = first.sockets,
      .cores_per_socket = std::max(1, first.online_cpus / first.threads_per_core / first.sockets)};
  std::map<int, int> ranks_on_kernel;
  std::vector<std::string> placement;
  bool oversubscribed = false;
  bool pinned = true;
  constexpr std::size_t most_listed = 256;
  for (const Location& location : locations_) {
    oversubscribed = oversubscribed || ++ranks_on_kernel[location.kernel] > location.online_cpus;
    pinned = pinned && location.allowed_cpus <= location.threads_per_core;
    if (placement.size() < most_listed) {
      placement.push_back(std::to_string(location.node) + ":" + std::to_string(location.socket) +
                          ":" + std::to_string(location.cpu));
    }
  }
  if (oversubscribed)
    set.warnings.emplace_back(
        "ranks oversubscribe the CPUs, so short messages measure the scheduler; start fewer ranks "
        "on each node");
  if (!pinned)
    set.warnings.emplace_back(
        "ranks are not pinned to cores, so levels may mix; add --bind-to core (mpirun) or "
        "--cpu-bind=cores (srun)");
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::ostringstream date;
  date << std::put_time(gmtime_r(&now, &utc), "%FT%TZ");
  set.provenance = {{"host", host_},
                    {"library", library_},
                    {"date", date.str()},
                    {"ranks", std::to_string(size())},
                    {"ranks_per_node", std::to_string(layout_of_first(size()).ranks_per_node)},
                    {"placement", "node:socket:cpu " + join(placement, " ")}};
  return set;
}

void World::rest_until_all_arrive() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

int mpi_count(std::int64_t count) {
  if (count > std::numeric_limits<int>::max())
    throw Error(std::to_string(count) + " elements are more than one MPI call takes");
  return static_cast<int>(count);
}

MPI_Datatype mpi_type(Datatype datatype) {
  switch (datatype) {
    case Datatype::int8:
      return MPI_INT8_T;
    case Datatype::int16:
      return MPI_INT16_T;
    case Datatype::int32:
      return MPI_INT32_T;
    case Datatype::int64:
      return MPI_INT64_T;
    case Datatype::float32:
      return MPI_FLOAT;
    case Datatype::float64:
      return MPI_DOUBLE;
    default:
      throw Error("MPI has no datatype " + name_of(datatype));
  }
}

MPI_Op mpi_op(Op op) {
  if (op == Op::max) return MPI_MAX;
  return op == Op::product ? MPI_PROD : MPI_SUM;
}

}  // namespace collcast::probe
