#include <iostream>

#include "models/atomic_file.hpp"
#include "probes/mpi/collectives.hpp"
#include "probes/mpi/compute_probes.hpp"
#include "probes/mpi/forcing.hpp"
#include "probes/mpi/point_to_point.hpp"
#include "probes/mpi/sparse_probes.hpp"
#include "probes/mpi/survey.hpp"
#include "probes/mpi/switch_protocol.hpp"
#include "probes/stream.hpp"

namespace collcast::probe {
namespace {

int run_probes(const Options& options) {
  const World world;
  if (world.size() < 2 && options.matrix.empty())
    throw Error("the probe needs at least 2 ranks; start it under `mpirun -np 2` or `srun -n 2`");
  if (world.rank() == 0 && !options.output.empty()) {
    if (!options.may_overwrite) require_separate(options.output, options.matrix);
    require_room(options.output, room_for_timings);
  }
  MeasurementSet description = world.description();
  description.provenance["seed"] = std::to_string(options.seed);
  if (const auto components = outranking_components(); !components.empty())
    description.provenance["outranked_by"] = join(components, ",");
  Output output(description, world.rank() == 0, options.stream);

  const bool times_calls = !options.collectives.empty() || !options.cases.empty();
  const bool times_messages =
      options.point_to_point && options.task == Options::Task::measure && options.matrix.empty();
  const double budget_s =
      options.budget_s.value_or(options.quick ? 5 : 40) / (times_calls && times_messages ? 2 : 1);
  if (options.survey) probe_survey(world, budget_s, output);
  if (times_messages && !options.survey) probe_point_to_point(world, options, budget_s, output);
  if (times_calls && !probe_collectives(world, options, budget_s, output)) return 1;
  if (options.compute) probe_compute(world, options, std::min(budget_s, 15.0), output);
  if (!options.matrix.empty()) probe_spmv(world, options, budget_s, output);
  output.finish(options.output);
  return 0;
}

}  // namespace
}  // namespace collcast::probe

int main(int count, char** arguments) {
  using namespace collcast::probe;
  bool started = false;
  try {
    const Options options = parse_options(count, arguments);
    if (options.task == Options::Task::help || options.task == Options::Task::library) {
      std::cout << (options.task == Options::Task::help ? usage : library_name() + "\n");
      return 0;
    }
    if (options.task == Options::Task::aggregate) run_aggregator(options.switch_address);
    prepare_forcing(options);
    int threads = 0;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &threads);
    started = true;
    MPI_T_init_thread(MPI_THREAD_FUNNELED, &threads);
    const int status = run_probes(options);
    MPI_T_finalize();
    MPI_Finalize();
    return status;
  } catch (const std::exception& error) {
    std::cerr << std::string("collcast-probe: ") + error.what() + "\n";
    if (started) MPI_Abort(MPI_COMM_WORLD, 2);
    return 2;
  }
}
