#include "fit/refinement/offload_limits.hpp"

#include <cmath>

#include "collectives/algorithms/catalogue.hpp"
#include "models/change.hpp"
#include "models/curve.hpp"
#include "models/parameter.hpp"

namespace collcast {

void open_up_switches(Machine& machine, const std::vector<Observation>& observations) {
  if (!machine.in_network) return;
  for (const Observation& each : observations) {
    const Problem& problem = each.problem;
    const Algorithm* const entry =
        each.level ? nullptr
                   : find_algorithm(problem.collective, each.row.algorithm, problem.library);
    if (entry == nullptr || !entry->is(Algorithm::in_network)) continue;
    InNetwork& device = *machine.in_network;
    const Bytes bytes = problem.bytes();
    ReductionEngine& engine = device.engines[static_cast<std::size_t>(
        &segment_for(device.engines, bytes) - device.engines.data())];
    if (bytes <= engine.payload_bytes ||
        offload_obstacle(device, problem.collective, bytes, problem.layout.nodes(),
                         problem.datatype, problem.op))
      continue;

    const double per_byte_us = each.row.time_us / static_cast<double>(bytes);
    const double interval_us = per_byte_us * static_cast<double>(engine.payload_bytes);
    // The data crossed the link, so a rate that was only assumed for it is at least this. At twice
    // this, the link does not hide the switches' own rate from the refinement.
    const double link_us = host_link(machine, machine.best_model()).rank_per_byte_us;
    if (link_us > per_byte_us &&
        machine.provenance.is_assumed(Parameter{Parameter::Kind::gap, inter_node}.name())) {
      const double device_link_us = device.link_per_byte_us;
      Change{.bandwidth_scale = 2 * link_us / per_byte_us}.apply_to(machine);
      device.link_per_byte_us = device_link_us;
    }
    device.link_per_byte_us = std::min(device.link_per_byte_us, per_byte_us);
    engine.reduce_per_byte_us = std::min(engine.reduce_per_byte_us, per_byte_us);
    engine.interval_us = std::min(engine.interval_us, interval_us);
    // A window that holds less than one trip's worth of data stalls. Twice that leaves the
    // refinement room to lengthen the trip.
    const double trip_us =
        offload_us(device, std::max(engine.from_bytes, Bytes{1}), {problem.layout.nodes()});
    const double operations =
        std::min(trip_us / interval_us, static_cast<double>(ceil_div(bytes, engine.payload_bytes)));
    if (bytes > engine.in_flight * engine.payload_bytes && operations > engine.in_flight)
      engine.in_flight = static_cast<int>(std::min<double>(std::ceil(2 * operations), max_ranks));
  }
}

}  // namespace collcast
