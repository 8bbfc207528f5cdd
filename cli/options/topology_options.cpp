// The options that change a machine's structure.

#include "cli/options/options.hpp"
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

Change node_change(const Machine& machine, const Field& options) {
  Change change;
  options.read_count("sockets", change.sockets);
  options.read_count("cores_per_socket", change.cores_per_socket);
  options.read_count("nics", change.nics);
  const auto gbytes = [&](const char* key) -> std::optional<double> {
    constexpr double slowest_gbytes = 1e-6;
    const auto rate = options.find(key);
    return rate ? std::optional(rate->number(slowest_gbytes)) : std::nullopt;
  };
  change.nic_gbytes = gbytes("nic_gbytes");
  change.node_link_gbytes = gbytes("node_link_gbytes");
  change.node_memory_gbytes = gbytes("node_memory_gbytes");
  if (change.nic_gbytes && change.node_link_gbytes)
    options["nic_gbytes"].fail("this sets the node's link too; give only one of the two");
  if (change.nic_gbytes && !machine.find_level(inter_node))
    options["nic_gbytes"].fail("this machine has no rate between nodes to replace");
  return change;
}

void add_network_change(const Machine& machine, const Field& options, Change& change) {
  const std::array shape_keys = {"torus", "fat_tree", "dragonfly"};
  if (std::ranges::count_if(shape_keys,
                            [&](const char* key) { return options.find(key).has_value(); }) > 1)
    options.fail("a network is a torus, a fat tree or a dragonfly; give only one");
  NetworkShape shape = machine.network.shape;
  if (const auto shapes = options.find("torus")) {
    shape = NetworkShape::torus;
    change.torus_shapes = shapes->parsed(parse_torus);
  } else if (const auto radix = options.find("fat_tree")) {
    shape = NetworkShape::fat_tree;
    change.fat_tree_radix = radix->count(4);
  } else if (const auto counts = options.find("dragonfly")) {
    shape = NetworkShape::dragonfly;
    change.dragonfly = counts->parsed(parse_dragonfly);
  }
  for (const char* key : {"routing", "allocation"}) {
    if (const auto given = options.find(key); given && shape != NetworkShape::dragonfly)
      given->fail("this needs a dragonfly; give its shape too");
  }
  options.read_named("routing", change.routing);
  options.read_named("allocation", change.allocation);
  if (const auto ratio = options.find("oversubscription")) {
    if (shape != NetworkShape::fat_tree) ratio->fail("this needs a fat tree; give its radix too");
    change.oversubscription = ratio->number(1);
  }
  if (const auto hop = options.find("hop_ns")) change.hop_us = hop->number() / 1e3;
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

Change read_change(const Machine& machine, const Field& options) {
  Change change = node_change(machine, options);
  add_network_change(machine, options, change);
  if (const auto preset = options.find("in_network"))
    change.switches = preset->parsed(preset_switches);
  return change;
}

void apply_topology(Machine& machine, const Field& options) {
  read_change(machine, options).apply_to(machine);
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
