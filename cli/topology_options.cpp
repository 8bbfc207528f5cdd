// The options that change a machine's structure.

#include "cli/options.hpp"
#include "data/presets.hpp"

namespace collcast::cli {
namespace {

std::vector<Rank> parse_counts(const std::string& text, char separator,
                               const std::string& example) {
  std::vector<Rank> counts;
  for (const std::string& part : split(text, separator)) {
    const double value = to_number(part).value_or(0);
    if (!(value >= 1 && value <= max_ranks) || value != std::floor(value))
      throw Error(std::string("\"")
                      .append(text)
                      .append("\" is not a shape; write it like ")
                      .append(example));
    counts.push_back(static_cast<Rank>(value));
  }
  return counts;
}

std::vector<std::vector<Rank>> parse_torus(const std::string& shapes_text) {
  std::vector<std::vector<Rank>> shapes;
  for (const std::string& shape : split(lower_case(shapes_text), ','))
    shapes.push_back(parse_counts(shape, 'x', "8x8x8"));
  return shapes;
}

Dragonfly parse_dragonfly(const std::string& text) {
  const std::vector<Rank> counts = parse_counts(text, ',', "16,32,16");
  if (counts.size() < 3 || counts.size() > 4)
    throw Error("give NODES,SWITCHES,GLOBAL and, if it is known, the number of groups");
  return {counts[0], counts[1], counts[2],
          counts.size() == 4 ? std::optional(counts[3]) : std::nullopt};
}

void give(Machine& machine, const std::string& parameter) {
  machine.trust.parameters[parameter] = {Origin::given, "an option", 0};
}

double per_byte_us(const Field& gbytes) {
  constexpr double slowest_gbytes = 1e-6;
  return 1e-3 / gbytes.number(slowest_gbytes);
}

void apply_nics(Machine& machine, const Field& options) {
  options.read_count("nics", machine.node.nics);
  const double stream_us = host_link(machine, machine.best_model()).rank_per_byte_us;
  if (const auto rate = options.find("nic_gbytes")) {
    if (options.find("node_link_gbytes"))
      rate->fail("this sets the node's link too; give only one of the two");
    if (!machine.find_level(inter_node) || stream_us == 0)
      rate->fail("this machine has no rate between nodes to replace");
    machine.scale_links(1, per_byte_us(*rate) / stream_us);
    machine.node.link = Curve::line(0, per_byte_us(*rate));
    give(machine, "node.link");
  } else if (options.find("nics") && machine.node.link.empty()) {
    machine.node.link = Curve::line(0, stream_us);
  }
}

void apply_network(Machine& machine, const Field& options) {
  Network& network = machine.network;
  const std::array shape_keys = {"torus", "fat_tree", "dragonfly"};
  if (std::ranges::count_if(shape_keys,
                            [&](const char* key) { return options.find(key).has_value(); }) > 1)
    options.fail("a network is a torus, a fat tree or a dragonfly; give only one");
  if (const auto shapes = options.find("torus")) {
    network.shape = NetworkShape::torus;
    network.torus_shapes = shapes->parsed(parse_torus);
  } else if (const auto radix = options.find("fat_tree")) {
    network.shape = NetworkShape::fat_tree;
    network.radix = radix->count(4);
  } else if (const auto shape = options.find("dragonfly")) {
    network.shape = NetworkShape::dragonfly;
    network.dragonfly = shape->parsed(parse_dragonfly);
  }
  for (const char* key : {"routing", "allocation"}) {
    if (const auto given = options.find(key); given && network.shape != NetworkShape::dragonfly)
      given->fail("this needs a dragonfly; give its shape too");
  }
  options.read_named("routing", network.dragonfly.routing);
  options.read_named("allocation", network.dragonfly.allocation);
  if (const auto ratio = options.find("oversubscription")) {
    if (network.shape != NetworkShape::fat_tree)
      ratio->fail("this needs a fat tree; give its radix too");
    network.oversubscription = ratio->number(1);
  }
  if (const auto hop = options.find("hop_ns")) {
    // Nothing is known of the layout, and in a flat network no link is a further one.
    if (network.shape == NetworkShape::flat) network.shape = NetworkShape::graded;
    network.hop_us = hop->number() / 1e3;
    give(machine, "network.hop");
  }
  if (network.has_links() && network.link.empty())
    network.link = Curve::line(0, host_link(machine, machine.best_model()).rank_per_byte_us);
  network.check();
}

}  // namespace

Flags topology_flags() {
  using enum Flag::Type;
  return {
      {"in_network", text, "Add the reducing switches of a preset", {}, in_network_presets()},
      {"fat_tree", integer, "The network is a fat tree of switches with this many ports"},
      {"oversubscription", number, "Links down over links up at the fat tree's leaves (default 1)"},
      {"torus", text,
       "The network is a torus, such as 8x8x8; list several if jobs get different shapes"},
      {"dragonfly", text,
       "NODES,SWITCHES,GLOBAL[,GROUPS]: nodes on a switch, switches in a group, and a switch's "
       "global links"},
      {"routing", text, "In a dragonfly (default adaptive)", {}, all_names<Routing>()},
      {"allocation",
       text,
       "Whether a job fills a dragonfly's groups, or is dealt over them (default packed)",
       {},
       all_names<Allocation>()},
      {"hop_ns", number, "Latency of each further link"},
      {"sockets", integer, "Sockets in a node"},
      {"cores_per_socket", integer,
       "Cores in a socket (unknown: a node's ranks are spread evenly)"},
      {"nics", integer,
       "Network cards in a node; a message uses one, and adjacent ranks share one"},
      {"nic_gbytes", number, "GB/s of each card, and so of one long message between nodes"},
      {"node_link_gbytes", number,
       "GB/s that the ranks on one card share; one message keeps its rate"},
      {"node_memory_gbytes", number, "GB/s that transfers inside a node share"}};
}

void apply_topology(Machine& machine, const Field& options) {
  if (const auto preset = options.find("in_network"))
    preset->parsed([&](const std::string& name) { add_in_network_preset(machine, name); });
  options.read_count("sockets", machine.node.sockets);
  options.read_count("cores_per_socket", machine.node.cores_per_socket);
  const auto set_rate = [&](const char* key, Curve& curve, const char* parameter) {
    if (const auto rate = options.find(key)) {
      curve = Curve::line(0, per_byte_us(*rate));
      give(machine, parameter);
    }
  };
  set_rate("node_link_gbytes", machine.node.link, "node.link");
  if (options.find("node_memory_gbytes")) machine.node.cores_per_memory.reset();
  set_rate("node_memory_gbytes", machine.node.memory, "node.memory");
  apply_nics(machine, options);
  apply_network(machine, options);
}

std::shared_ptr<const Machine> read_machine_option(const Field& options, Context& context) {
  static const Flags changes = topology_flags();
  std::shared_ptr<const Machine> stored = context.machine(options["machine"]);
  if (std::ranges::none_of(changes,
                           [&](const Flag& flag) { return options.json().contains(flag.name); }))
    return stored;
  auto changed = std::make_shared<Machine>(*stored);
  apply_topology(*changed, options);
  return changed;
}

}  // namespace collcast::cli
