#include "models/in_network.hpp"

#include <algorithm>

#include "models/curve.hpp"

namespace collcast {
namespace {

struct SlowestPath {
  int levels = 0;
  double inputs = 0;  ///< Merged along it.
  double widest = 1;  ///< Most children of any one switch.
};

SlowestPath slowest_path(const InNetwork& device, const OffloadGroup& group) {
  SlowestPath path;
  std::int64_t below = group.nodes;
  do {
    const bool is_top = device.depth && path.levels + 1 == *device.depth;
    const std::int64_t children = is_top ? below : std::min<std::int64_t>(below, device.radix);
    path.inputs += static_cast<double>(children * (path.levels == 0 ? group.leaders_per_node : 1));
    path.widest = std::max(path.widest, static_cast<double>(children));
    below = ceil_div(below, children);
    ++path.levels;
  } while (below > 1 || path.levels < device.depth.value_or(1));
  return path;
}

}  // namespace

double offload_us(const InNetwork& device, Bytes bytes, const OffloadGroup& group,
                  const HostLink& link) {
  const ReductionEngine& engine = segment_for(device.engines, bytes);
  const SlowestPath path = slowest_path(device, group);
  const auto payload = static_cast<double>(std::min(bytes, engine.payload_bytes));
  const auto leaders_per_nic = static_cast<double>(ceil_div(group.leaders_per_node, link.nics));
  const double per_byte_us =
      std::max(link.rank_per_byte_us,
               leaders_per_nic * std::max(device.link_per_byte_us, link.node_per_byte_us));
  const double wire_us = (device.host_based ? path.widest : 1) *
                         (payload + static_cast<double>(engine.header_bytes)) * per_byte_us;
  const double trip_us =
      engine.host_us + path.levels * device.level_us + path.inputs * device.input_us;
  const double first_us = std::max(trip_us, link.latency_us) + wire_us;
  const double interval_us =
      std::max({engine.interval_us, wire_us, payload * engine.reduce_per_byte_us});
  const std::int64_t further = std::max<std::int64_t>(0, ceil_div(bytes, engine.payload_bytes) - 1);
  const std::int64_t windows = further / engine.in_flight;
  return first_us +
         static_cast<double>(windows) * std::max(first_us, engine.in_flight * interval_us) +
         static_cast<double>(further % engine.in_flight) * interval_us;
}

std::optional<std::string> offload_obstacle(const InNetwork& device, Collective collective,
                                            Bytes bytes, Rank nodes, Datatype datatype, Op op) {
  const auto lacks = [](const auto& supported, auto value) {
    return !supported.empty() && std::ranges::find(supported, value) == supported.end();
  };
  if (nodes < device.min_nodes) {
    return device.name + " needs at least " + std::to_string(device.min_nodes) + " nodes";
  }
  if (device.max_nodes && nodes > *device.max_nodes) {
    return device.name + " serves at most " + std::to_string(*device.max_nodes) + " nodes";
  }
  if (device.max_bytes && bytes > *device.max_bytes) {
    return device.name + " has a size limit of " + format_bytes(*device.max_bytes);
  }
  if (!is_reduction(collective)) return std::nullopt;
  if (lacks(device.datatypes, datatype)) {
    return device.name + " does not support the datatype " + name_of(datatype);
  }
  if (op >= Op::user || lacks(device.ops, op)) {
    return device.name + " does not support the operation " + name_of(op);
  }
  return std::nullopt;
}

}  // namespace collcast
