#include "models/files/gpu_file.hpp"
#include "models/files/json_document.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/trust_file.hpp"

namespace collcast {
namespace {

constexpr double any_sign = -Field::largest_number;

/// Refuses other members, and null for any but the `optional` ones: a cost that is unknown is not
/// 0.
void require_members(const Field& field, std::vector<std::string> keys,
                     const std::vector<std::string>& optional = {}) {
  for (const std::string& key : keys) {
    if (!field.find(key) && field.json().contains(key))
      field.fail("`" + key + "` is null; give it a value, or leave it out for its default");
  }
  keys.insert(keys.end(), optional.begin(), optional.end());
  field.allow_only(keys);
}

/// Reads a list of things that each start at `from_bytes`.
template <typename Piece, typename Reader>
std::vector<Piece> read_pieces(const Field& parent, const std::string& key, const Reader& read) {
  std::vector<Piece> pieces;
  for (const Field& field : parent.items_of(key)) {
    Piece piece;
    field.read_bytes("from_bytes", piece.from_bytes);
    if (!pieces.empty() && piece.from_bytes <= pieces.back().from_bytes)
      field.fail("from_bytes must ascend");
    read(field, piece);
    pieces.push_back(piece);
  }
  return pieces;
}

Curve read_curve(const Field& parent, const std::string& key) {
  return {read_pieces<Segment>(parent, key, [](const Field& field, Segment& segment) {
    require_members(field, {"from_bytes", "fixed_us", "per_byte_us"});
    field.read_number("fixed_us", segment.fixed_us, any_sign);
    field.read_number("per_byte_us", segment.per_byte_us, any_sign);
  })};
}

Level read_level(const Field& field) {
  require_members(field, {"name", "alpha_beta", "loggp"},
                  {"cores", "eager_limit_bytes", "sendrecv"});
  Level level{.name = field["name"].text(), .alpha_beta = read_curve(field, "alpha_beta")};
  field.read_count("cores", level.cores);
  field.read_bytes("eager_limit_bytes", level.eager_limit_bytes);
  level.loggp =
      read_pieces<LogGpSegment>(field, "loggp", [](const Field& item, LogGpSegment& segment) {
        require_members(item, {"from_bytes", "L_us", "o_us", "g_us", "G_us", "O_us"});
        item.read_number("L_us", segment.latency_us, any_sign);
        item.read_number("o_us", segment.overhead_us);
        item.read_number("g_us", segment.gap_us, any_sign);
        item.read_number("G_us", segment.gap_per_byte_us, any_sign);
        item.read_number("O_us", segment.overhead_per_byte_us);
      });
  if (const auto curves = field.find("sendrecv")) {
    require_members(*curves, {"one_way", "two_way", "swap", "send", "receive", "send_gap",
                              "receive_gap", "fresh_one_way", "fresh_two_way"});
    const auto required = [&](const char* key) {
      if ((*curves)[key].items().empty()) (*curves)[key].fail("a curve needs at least one segment");
      return read_curve(*curves, key);
    };
    level.sendrecv = {required("one_way"),
                      required("two_way"),
                      required("swap"),
                      required("send"),
                      required("receive"),
                      required("send_gap"),
                      required("receive_gap"),
                      read_curve(*curves, "fresh_one_way"),
                      read_curve(*curves, "fresh_two_way")};
  }
  return level;
}

Compute read_compute(const Field& field) {
  require_members(field, {"stream", "stream_together", "cores_together", "scattered_read",
                          "uneven_row", "thread_sync_us"});
  Compute compute{.stream = read_curve(field, "stream"),
                  .stream_together = read_curve(field, "stream_together"),
                  .scattered_read = read_curve(field, "scattered_read"),
                  .uneven_row = read_curve(field, "uneven_row")};
  field.read_count("cores_together", compute.cores_together);
  field.read_number("thread_sync_us", compute.thread_sync_us);
  return compute;
}

Node read_node(const Field& field) {
  require_members(
      field, {"sockets", "link", "memory", "reductions", "copy", "call_us", "first_touch", "nics"},
      {"cores_per_socket", "cores_per_memory", "compute", "gpu"});
  Node node{.link = read_curve(field, "link"),
            .memory = read_curve(field, "memory"),
            .copy = read_curve(field, "copy"),
            .first_touch = read_curve(field, "first_touch")};
  field.read_count("sockets", node.sockets);
  field.read_count("nics", node.nics);
  field.read_count("cores_per_socket", node.cores_per_socket);
  field.read_count("cores_per_memory", node.cores_per_memory);
  field.read_number("call_us", node.call_us);
  if (const auto compute = field.find("compute")) node.compute = read_compute(*compute);
  if (const auto gpu = field.find("gpu")) node.gpu = read_gpu(*gpu);
  for (const Field& item : field.items_of("reductions")) {
    require_members(item, {"datatype", "op", "time"});
    ReductionCost& cost =
        node.reductions.emplace_back(ReductionCost{.time = read_curve(item, "time")});
    item.read_named("datatype", cost.datatype);
    item.read_named("op", cost.op);
  }
  return node;
}

Dragonfly read_dragonfly(const Field& field) {
  require_members(
      field, {"nodes_per_switch", "switches_per_group", "global_links", "routing", "allocation"},
      {"groups"});
  Dragonfly dragonfly{field["nodes_per_switch"].count(), field["switches_per_group"].count(),
                      field["global_links"].count()};
  field.read_count("groups", dragonfly.groups);
  field.read_named("routing", dragonfly.routing);
  field.read_named("allocation", dragonfly.allocation);
  return dragonfly;
}

Network read_network(const Field& field) {
  require_members(field, {"shape", "radix", "oversubscription", "torus_shapes", "hop_us", "link"},
                  {"dragonfly"});
  Network network{.link = read_curve(field, "link")};
  if (const auto dragonfly = field.find("dragonfly"))
    network.dragonfly = read_dragonfly(*dragonfly);
  field.read_named("shape", network.shape);
  field.read_count("radix", network.radix, 0);
  field.read_number("oversubscription", network.oversubscription, 1);
  field.read_number("hop_us", network.hop_us);
  for (const Field& shape : field.items_of("torus_shapes")) {
    std::vector<Rank>& lengths = network.torus_shapes.emplace_back();
    for (const Field& length : shape.items()) lengths.push_back(length.count());
  }
  try {
    network.check();
  } catch (const Error& error) {
    field.fail(error.what());
  }
  return network;
}

InNetwork read_in_network(const Field& field) {
  require_members(field,
                  {"name", "engines", "radix", "level_us", "input_us", "link_per_byte_us",
                   "host_based", "min_nodes", "datatypes", "ops"},
                  {"depth", "max_bytes", "max_nodes"});
  InNetwork device{.name = field["name"].text(), .radix = field["radix"].count(2)};
  device.engines = read_pieces<ReductionEngine>(
      field, "engines", [](const Field& item, ReductionEngine& engine) {
        require_members(item, {"name", "from_bytes", "payload_bytes", "header_bytes", "in_flight",
                               "host_us", "interval_us", "reduce_per_byte_us"});
        item.read_text("name", engine.name);
        engine.payload_bytes = item["payload_bytes"].integer(1, max_bytes);
        item.read_bytes("header_bytes", engine.header_bytes);
        item.read_count("in_flight", engine.in_flight);
        item.read_number("host_us", engine.host_us);
        item.read_number("interval_us", engine.interval_us);
        item.read_number("reduce_per_byte_us", engine.reduce_per_byte_us);
      });
  if (device.engines.empty()) field.fail("at least one of `engines` is required");
  constexpr int deepest = 32;
  if (const auto depth = field.find("depth"))
    device.depth = static_cast<int>(depth->integer(1, deepest));
  field.read_number("level_us", device.level_us);
  field.read_number("input_us", device.input_us);
  field.read_number("link_per_byte_us", device.link_per_byte_us);
  field.read_flag("host_based", device.host_based);
  field.read_bytes("max_bytes", device.max_bytes);
  field.read_count("min_nodes", device.min_nodes);
  field.read_count("max_nodes", device.max_nodes);
  for (const Field& item : field.items_of("datatypes"))
    device.datatypes.push_back(item.named<Datatype>());
  for (const Field& item : field.items_of("ops")) device.ops.push_back(item.named<Op>());
  return device;
}

Physics read_physics(const Field& field) {
  Physics physics;
  field.read_flag("receiver_holds_cpu", physics.receiver_holds_cpu);
  const std::vector<Field> levels = field["levels"].items();
  if (levels.size() > max_levels)
    field["levels"].fail("there are more than the limit of " + std::to_string(max_levels));
  for (const Field& item : levels) {
    if (physics.find_level(item["name"].text())) item.fail("this level is named twice");
    physics.levels.push_back(read_level(item));
  }
  if (std::ranges::none_of(all_models, [&](Model model) { return physics.has(model); })) {
    field["levels"].fail(
        "there must be a level, and one of alpha_beta, loggp and sendrecv that all levels have");
  }
  if (const auto node = field.find("node")) physics.node = read_node(*node);
  if (const auto network = field.find("network")) physics.network = read_network(*network);
  if (const auto device = field.find("in_network")) physics.in_network = read_in_network(*device);
  return physics;
}

/// Before version 3 a file had one physics, which is taken to be the one that was timed.
std::shared_ptr<const Physics> read_physics_as_timed(const Field& trust, const Physics& now) {
  const std::optional<Field> field = trust.find("as_timed");
  if (!field) return std::make_shared<const Physics>(now);
  require_members(*field, {"levels", "node", "network", "receiver_holds_cpu"}, {"in_network"});
  Physics then = read_physics(*field);
  then.provenance = now.provenance;
  // Physics compares GPUs by address.
  if (then.node.gpu && now.node.gpu && gpu_to_json(*then.node.gpu) == gpu_to_json(*now.node.gpu))
    then.node.gpu = now.node.gpu;
  return std::make_shared<const Physics>(std::move(then));
}

}  // namespace

Machine read_machine(const Field& root) {
  root.require_format(machine_format, machine_version);
  require_members(
      root,
      {"format", "version", "levels", "node", "network", "receiver_holds_cpu", "inferred_defaults"},
      {"name", "description", "library", "in_network", "trust", "warnings", "assumed"});
  Machine machine{read_physics(root)};
  root.read_text("name", machine.name);
  root.read_text("description", machine.description);
  root.read_text("library", machine.library);
  if (const auto trust = root.find("trust")) {
    machine.provenance = read_provenance(*trust);
    machine.evidence = read_evidence(*trust);
    if (machine.evidence.anchors) machine.evidence.physics = read_physics_as_timed(*trust, machine);
  }
  migrate_inferred_defaults(root, machine.evidence);
  return machine;
}

Machine parse_machine(std::string_view text, const std::string& source) {
  return read_json(text, source, read_machine);
}

Switches parse_switches(std::string_view text, const std::string& source) {
  return read_json(text, source, [](const Field& root) {
    const auto trust = root.find("trust");
    return Switches{read_in_network(root["in_network"]),
                    trust ? read_provenance(*trust) : Provenances{}};
  });
}

}  // namespace collcast
