#include "models/files/gpu_file.hpp"
#include "models/files/json.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/trust_file.hpp"

namespace collcast {
namespace {

Json curve_to_json(const Curve& curve) {
  return json_list(curve.segments, [](const Segment& segment) {
    return Json{{"from_bytes", segment.from_bytes},
                {"fixed_us", segment.fixed_us},
                {"per_byte_us", segment.per_byte_us}};
  });
}

Json level_to_json(const Level& level) {
  Json json = {{"name", level.name},
               {"cores", or_null(level.cores)},
               {"eager_limit_bytes", or_null(level.eager_limit_bytes)},
               {"alpha_beta", curve_to_json(level.alpha_beta)}};
  json["loggp"] = json_list(level.loggp, [](const LogGpSegment& segment) {
    return Json{{"from_bytes", segment.from_bytes}, {"L_us", segment.latency_us},
                {"o_us", segment.overhead_us},      {"g_us", segment.gap_us},
                {"G_us", segment.gap_per_byte_us},  {"O_us", segment.overhead_per_byte_us}};
  });
  if (const auto& curves = level.sendrecv) {
    json["sendrecv"] = {{"one_way", curve_to_json(curves->one_way)},
                        {"two_way", curve_to_json(curves->two_way)},
                        {"swap", curve_to_json(curves->swap)},
                        {"send", curve_to_json(curves->send)},
                        {"receive", curve_to_json(curves->receive)},
                        {"send_gap", curve_to_json(curves->send_gap)},
                        {"receive_gap", curve_to_json(curves->receive_gap)}};
    for (const auto& [key, curve] : {std::pair("fresh_one_way", &curves->fresh_one_way),
                                     {"fresh_two_way", &curves->fresh_two_way}}) {
      if (!curve->empty()) json["sendrecv"][key] = curve_to_json(*curve);
    }
  }
  return json;
}

Json compute_to_json(const Compute& compute) {
  return {{"stream", curve_to_json(compute.stream)},
          {"stream_together", curve_to_json(compute.stream_together)},
          {"cores_together", compute.cores_together},
          {"scattered_read", curve_to_json(compute.scattered_read)},
          {"uneven_row", curve_to_json(compute.uneven_row)},
          {"thread_sync_us", compute.thread_sync_us}};
}

Json node_to_json(const Node& node) {
  const Json reductions = json_list(node.reductions, [](const ReductionCost& cost) {
    return Json{{"datatype", name_of(cost.datatype)},
                {"op", name_of(cost.op)},
                {"time", curve_to_json(cost.time)}};
  });
  Json json = {{"sockets", node.sockets},
               {"cores_per_socket", or_null(node.cores_per_socket)},
               {"link", curve_to_json(node.link)},
               {"memory", curve_to_json(node.memory)},
               {"cores_per_memory", or_null(node.cores_per_memory)},
               {"reductions", reductions},
               {"copy", curve_to_json(node.copy)},
               {"call_us", node.call_us}};
  if (node.nics > 1) json["nics"] = node.nics;
  if (!node.first_touch.segments.empty()) json["first_touch"] = curve_to_json(node.first_touch);
  if (node.compute) json["compute"] = compute_to_json(*node.compute);
  if (node.gpu) json["gpu"] = gpu_to_json(*node.gpu);
  return json;
}

Json network_to_json(const Network& network) {
  Json json = {{"shape", name_of(network.shape)},
               {"radix", network.radix},
               {"oversubscription", network.oversubscription},
               {"torus_shapes", network.torus_shapes},
               {"hop_us", network.hop_us},
               {"link", curve_to_json(network.link)}};
  if (network.shape == NetworkShape::dragonfly) {
    const Dragonfly& dragonfly = network.dragonfly;
    json["dragonfly"] = {{"nodes_per_switch", dragonfly.nodes_per_switch},
                         {"switches_per_group", dragonfly.switches_per_group},
                         {"global_links", dragonfly.global_links},
                         {"groups", or_null(dragonfly.groups)},
                         {"routing", name_of(dragonfly.routing)},
                         {"allocation", name_of(dragonfly.allocation)}};
  }
  return json;
}

Json in_network_to_json(const InNetwork& device) {
  const Json engines = json_list(device.engines, [](const ReductionEngine& engine) {
    return Json{{"name", engine.name},
                {"from_bytes", engine.from_bytes},
                {"payload_bytes", engine.payload_bytes},
                {"header_bytes", engine.header_bytes},
                {"in_flight", engine.in_flight},
                {"host_us", engine.host_us},
                {"interval_us", engine.interval_us},
                {"reduce_per_byte_us", engine.reduce_per_byte_us}};
  });
  return {{"name", device.name},
          {"engines", engines},
          {"radix", device.radix},
          {"depth", or_null(device.depth)},
          {"level_us", device.level_us},
          {"input_us", device.input_us},
          {"link_per_byte_us", device.link_per_byte_us},
          {"host_based", device.host_based},
          {"max_bytes", or_null(device.max_bytes)},
          {"min_nodes", device.min_nodes},
          {"max_nodes", or_null(device.max_nodes)},
          {"datatypes", json_list(device.datatypes, name_of<Datatype>)},
          {"ops", json_list(device.ops, name_of<Op>)}};
}

Json physics_to_json(const Physics& physics) {
  return {{"levels", json_list(physics.levels, level_to_json)},
          {"node", node_to_json(physics.node)},
          {"network", network_to_json(physics.network)},
          {"in_network", physics.in_network ? in_network_to_json(*physics.in_network) : Json()},
          {"receiver_holds_cpu", physics.receiver_holds_cpu}};
}

}  // namespace

Json machine_to_json(const Machine& machine) {
  Json json = {{"format", machine_format},
               {"version", machine_version},
               {"name", machine.name},
               {"description", machine.description},
               {"library", machine.library}};
  json.update(physics_to_json(machine));
  json["trust"] = trust_to_json(machine.provenance, machine.evidence);
  // Written even while the two are equal, so that an edit of the file counts as a change.
  if (machine.evidence.physics)
    json["trust"]["as_timed"] = physics_to_json(*machine.evidence.physics);
  return json;
}

std::string machine_to_text(const Machine& machine) { return to_text(machine_to_json(machine)); }

}  // namespace collcast
