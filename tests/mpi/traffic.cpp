// Compares what Open MPI sends, by its own pml monitoring, with collcast's schedules.
// With no --case it tries every algorithm on every rank count up to the launch's. With cases it
// forces nothing, and expects the library to choose each case's algorithm itself, as it should
// under a rules file.
#include <iostream>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/schedule/programs.hpp"
#include "probes/mpi/forcing.hpp"
#include "probes/mpi/library_call.hpp"

namespace collcast::probe {
namespace {

/// Messages and bytes, by receiver.
using Sent = std::map<Rank, std::pair<std::int64_t, Bytes>>;

Sent& recorded() {
  static Sent sent;
  return sent;
}

/// Whether this rank sends exactly what `call`'s schedule says.
bool agrees(const Case& call, const Communicator& ranks) {
  Sent expected;
  for (const Operation& operation :
       program_of(build_schedule(call.problem, call.algorithm), ranks.rank())) {
    if (operation.type != Operation::Type::send) continue;
    ++expected[operation.peer].first;
    expected[operation.peer].second += operation.range.count * width_of(call.problem.datatype);
  }
  Workspace space;
  const LibraryCall library(call.problem, ranks.rank(), space);
  library.prepare();
  ready_forced_algorithm(call);
  recorded().clear();
  library.run(ranks);
  if (recorded() == expected && library.has_right_result()) return true;
  std::cerr << name_of(call.problem.collective) + " " + call.algorithm + " differs on rank " +
                   std::to_string(ranks.rank()) + " of " + std::to_string(ranks.size()) +
                   " at count " + std::to_string(call.problem.count) + ", segment " +
                   std::to_string(call.problem.segment_bytes) + "\n";
  return false;
}

struct Tally {
  int calls = 0;
  int differences = 0;

  void add(bool is_same) {
    ++calls;
    differences += is_same ? 0 : 1;
  }
};

void try_catalogue(const Communicator& ranks, const Library& library, Tally& tally) {
  for (const Algorithm& entry : catalogue()) {
    const Problem plain = under(library, {.collective = entry.collective,
                                          .layout = {.ranks = ranks.size()},
                                          .datatype = Datatype::int32});
    if ((entry.name != default_algorithm && entry.name_in(library) == nullptr) ||
        entry.objection_to(plain))
      continue;
    for (const Bytes segment_bytes :
         entry.is(Algorithm::segments) ? std::vector<Bytes>{0, 250} : std::vector<Bytes>{0}) {
      Case call{plain, entry.name};
      call.problem.segment_bytes = segment_bytes;
      if ((entry.name == "chain" || entry.name == "knomial") && segment_bytes > 0)
        call.problem.fanout = 3;
      const Communicator forced = with_forced_algorithm(ranks, call);
      // Tiny, indivisible, and large enough for the rendezvous protocol.
      for (const Elements count :
           {1, 5, 1009, is_sized_per_block(entry.collective) ? 2048 : 8192}) {
        call.problem.count = entry.collective == Collective::barrier ? 0 : count;
        call.problem.root = static_cast<Rank>(count % ranks.size());
        tally.add(agrees(call, forced));
      }
    }
  }
}

Tally compare(const Options& options) {
  const World world;
  const Library library = recognise_library(world.library());
  Tally tally;
  for (int size = 2; size <= world.size(); ++size) {
    const Communicator ranks = Communicator::of_first(size);
    if (ranks && options.cases.empty()) try_catalogue(ranks, library, tally);
    for (const Case& call : options.cases) {
      if (ranks && call.problem.ranks() == size) tally.add(agrees(call, ranks));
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

/// The pml monitoring reports each message here. Its own counters can be read only once, when the
/// job ends.
extern "C" void mca_common_monitoring_record_pml(int receiver, std::size_t bytes, int /*tag*/) {
  auto& totals = collcast::probe::recorded()[receiver];
  ++totals.first;
  totals.second += static_cast<collcast::Bytes>(bytes);
}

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
