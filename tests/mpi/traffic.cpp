// Compares what Open MPI sends, by its own pml monitoring, with collcast's schedules.
// With no --case it tries every algorithm on every rank count up to the launch's. With cases it
// forces nothing, and expects the library to choose each case's algorithm itself, as it should
// under a rules file.
#include <iostream>
#include <numeric>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/schedule/programs.hpp"
#include "probes/mpi/forcing.hpp"
#include "probes/mpi/library_call.hpp"

namespace collcast::probe {
namespace {

/// Messages and then bytes sent so far, to each rank of the world.
class Monitor {
 public:
  explicit Monitor(int world_size) : world_size_(static_cast<std::size_t>(world_size)) {
    MPI_T_pvar_session_create(&session_);
    MPI_Comm world = MPI_COMM_WORLD;
    for (const char* name : {"pml_monitoring_messages_count", "pml_monitoring_messages_size"}) {
      int index = 0;
      int count = 0;
      if (MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_SIZE, &index) != MPI_SUCCESS)
        throw Error("pml monitoring is off");
      MPI_T_pvar_handle_alloc(session_, index, &world, &handles_.emplace_back(), &count);
      MPI_T_pvar_start(session_, handles_.back());
    }
  }

  [[nodiscard]] std::vector<std::size_t> totals() const {
    std::vector<std::size_t> values(2 * world_size_);
    MPI_T_pvar_read(session_, handles_[0], values.data());
    MPI_T_pvar_read(session_, handles_[1], &values[world_size_]);
    return values;
  }

  /// Whether this rank sends exactly what `call`'s schedule says.
  [[nodiscard]] bool agrees(const Case& call, const Communicator& ranks) const {
    Workspace space;
    const LibraryCall library(call.problem, ranks.rank(), space);
    library.prepare();
    std::vector<std::size_t> expected = totals();
    library.run(ranks);
    for (const Operation& operation :
         program_of(build_schedule(call.problem, call.algorithm), ranks.rank())) {
      if (operation.type != Operation::Type::send) continue;
      ++expected[operation.peer];
      expected[world_size_ + operation.peer] +=
          operation.range.count * width_of(call.problem.datatype);
    }
    if (totals() == expected && library.has_right_result()) return true;
    std::cerr << name_of(call.problem.collective) + " " + call.algorithm + " differs on rank " +
                     std::to_string(ranks.rank()) + " of " + std::to_string(ranks.size()) +
                     " at count " + std::to_string(call.problem.count) + ", segment " +
                     std::to_string(call.problem.segment_bytes) + "\n";
    return false;
  }

 private:
  std::size_t world_size_;
  MPI_T_pvar_session session_ = MPI_T_PVAR_SESSION_NULL;
  std::vector<MPI_T_pvar_handle> handles_;
};

struct Tally {
  int calls = 0;
  int differences = 0;

  void add(bool agrees) {
    ++calls;
    differences += agrees ? 0 : 1;
  }
};

void try_catalogue(const Monitor& monitor, const Communicator& ranks, const Library& library,
                   Tally& tally) {
  for (const Algorithm& entry : catalogue()) {
    const Problem plain{.collective = entry.collective,
                        .layout = {.ranks = ranks.size()},
                        .datatype = Datatype::int32,
                        .library = library};
    if ((entry.name != default_algorithm && entry.name_in(library) == nullptr) ||
        entry.objection_to(plain))
      continue;
    for (const Bytes segment_bytes :
         entry.is(Algorithm::segments) ? std::vector<Bytes>{0, 250} : std::vector<Bytes>{0}) {
      Case call{plain, entry.name};
      call.problem.segment_bytes = segment_bytes;
      if (entry.name == "chain" && segment_bytes > 0) call.problem.fanout = 3;
      const Communicator forced = with_forced_algorithm(ranks, call);
      // Tiny, indivisible, and large enough for the rendezvous protocol.
      for (const Elements count :
           {1, 5, 1009, is_sized_per_block(entry.collective) ? 2048 : 8192}) {
        call.problem.count = entry.collective == Collective::barrier ? 0 : count;
        call.problem.root = static_cast<Rank>(count % ranks.size());
        tally.add(monitor.agrees(call, forced));
      }
    }
  }
}

Tally compare(const Options& options) {
  const World world;
  const Monitor monitor(world.size());
  const Library library = recognise_library(world.library());
  Tally tally;
  for (int size = 2; size <= world.size(); ++size) {
    std::vector<int> members(size);
    std::iota(members.begin(), members.end(), 0);
    const Communicator ranks = Communicator::of(members);
    if (ranks && options.cases.empty()) try_catalogue(monitor, ranks, library, tally);
    for (const Case& call : options.cases) {
      if (ranks && call.problem.ranks() == size) tally.add(monitor.agrees(call, ranks));
    }
    World::rest_until_all_arrive();
  }
  MPI_Allreduce(MPI_IN_PLACE, &tally.differences, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (world.rank() == 0)
    std::cout << tally.calls << " calls, " << tally.differences << " differences\n";
  return tally;
}

}  // namespace
}  // namespace collcast::probe

int main(int count, char** arguments) {
  try {
    const collcast::probe::Options options = collcast::probe::parse_options(count, arguments);
    int threads = 0;
    MPI_Init(&count, &arguments);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &threads);
    const collcast::probe::Tally tally = collcast::probe::compare(options);
    MPI_Finalize();
    return tally.differences == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
