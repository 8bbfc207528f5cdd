#include "cli/options.hpp"

#include "collectives/forecast/sweep.hpp"
#include "data/presets.hpp"
#include "models/files/machine_file.hpp"

namespace collcast::cli {
namespace {

using enum Flag::Type;

template <typename Enum>
Flag choice_flag(const std::string& name, const std::string& help) {
  return {name, text, help + ": " + join(all_names<Enum>(), ", "), Flag::Use::optional,
          all_names<Enum>()};
}

std::vector<std::int64_t> parse_series(const std::string& series) {
  std::vector<std::int64_t> values;
  for (const std::string& item : split(series, ',')) {
    const std::vector<std::string> ends = split(item, ':');
    const Bytes last = parse_bytes(ends.back());
    Bytes value = parse_bytes(ends.front());
    if (ends.size() > 2 || value > last)
      throw Error("\"" + item + "\" is not a range; write it like 8:64MiB");
    for (; value < last; value = std::max<Bytes>(1, 2 * value)) values.push_back(value);
    values.push_back(last);
    if (values.size() > max_sweep_points)
      throw Error("the list is longer than the limit of " + std::to_string(max_sweep_points));
  }
  return values;
}

std::vector<std::vector<Rank>> parse_torus(const std::string& shapes_text) {
  std::vector<std::vector<Rank>> shapes;
  for (const std::string& shape : split(lower_case(shapes_text), ',')) {
    shapes.emplace_back();
    for (const std::string& length : split(shape, 'x')) {
      const double value = to_number(length).value_or(0);
      if (!(value >= 1 && value <= max_ranks) || value != std::floor(value))
        throw Error("\"" + shape + "\" is not a shape; write it like 8x8x8");
      shapes.back().push_back(static_cast<Rank>(value));
    }
  }
  return shapes;
}

void give(Machine& machine, const std::string& parameter) {
  machine.trust.parameters[parameter] = {Origin::given, "an option", 0};
}

void apply_network(Machine& machine, const Field& options) {
  Network& network = machine.network;
  if (const auto shapes = options.find("torus")) {
    if (options.find("fat_tree")) shapes->fail("a network is a torus or a fat tree, not both");
    network.shape = NetworkShape::torus;
    network.torus_shapes = shapes->parsed(parse_torus);
  } else if (const auto radix = options.find("fat_tree")) {
    network.shape = NetworkShape::fat_tree;
    network.radix = radix->count(4);
  }
  if (const auto ratio = options.find("oversubscription")) {
    if (network.shape != NetworkShape::fat_tree)
      ratio->fail("this needs a fat tree; give its radix too");
    network.oversubscription = ratio->number(1);
  }
  if (const auto hop = options.find("hop_ns")) {
    network.hop_us = hop->number() / 1e3;
    give(machine, "network.hop");
  }
  if (network.has_links() && network.link.empty()) {
    network.link = Curve::line(0, message_cost(machine, machine.best_model(),
                                               machine.level_or_nearest(inter_node), max_bytes)
                                          .send_gap_us /
                                      max_bytes);
  }
  network.check();
}

}  // namespace

Flag machine_argument(Flag::Use use) {
  return {"machine", Flag::Type::machine, "A machine file, or a preset (see `collcast presets`)",
          use, machine_presets()};
}

Flag files_argument(Flag::Use use) {
  return {"files", inputs, "Measurements: ours, a tidy CSV, or another tool's log", use};
}

Flag collective_flag(Flag::Use use) {
  Flag flag = choice_flag<Collective>("collective", "One of");
  flag.use = use;
  return flag;
}

Flag model_flag() {
  return choice_flag<Model>("model", "The best that the machine has, unless one of");
}

Flags job_flags() {
  return {{"ppn", integer, "Ranks per node (default 1)"},
          choice_flag<Placement>("placement", "How ranks are dealt to nodes"),
          {"library",
           text,
           "NAME[:VERSION] of openmpi, mpich, intel, ucc or nccl (default: the one measured, else "
           "openmpi:4.1)",
           {},
           all_names<Family>()},
          choice_flag<Datatype>("datatype", "Element type"),
          choice_flag<Op>("op", "Reduction operation")};
}

Flags call_flags() {
  return job_flags() +
         Flags{{"algorithm", text,
                "Our name, or the library's name or number (see `collcast algorithms`)"},
               {"root", integer, "Root rank (default 0)"},
               {"segment_bytes", size, "Segment size of pipelined algorithms (default 0: none)"},
               {"fanout", integer, "Chains, radix or leaders (default 4)"},
               {"level",
                text,
                "intra_socket, inter_socket, inter_node or a finer one",
                {},
                {intra_socket, inter_socket, inter_node}},
               choice_flag<Statistic>("statistic",
                                      "The slowest rank's time, or the mean over ranks")};
}

Request read_request(const Field& options) {
  Request request;
  options.read_named("collective", request.collective);
  options.read_count("ppn", request.ppn);
  options.read_text("algorithm", request.algorithm);
  options.read_named("model", request.model);
  if (const auto library = options.find("library"))
    request.library = library->parsed(parse_library);
  options.read_named("datatype", request.datatype);
  options.read_named("op", request.op);
  options.read_count("root", request.root, 0);
  options.read_bytes("segment_bytes", request.segment_bytes);
  if (const auto fanout = options.find("fanout"))
    request.fanout = static_cast<int>(fanout->integer(0, max_fanout));
  options.read_named("placement", request.placement);
  options.read_count("ranks_per_socket", request.ranks_per_socket);
  options.read_text("level", request.level);
  options.read_named("statistic", request.statistic);
  return request;
}

Flags topology_flags() {
  return {
      {"in_network", text, "Add the reducing switches of a preset", {}, in_network_presets()},
      {"fat_tree", integer, "The network is a fat tree of switches with this many ports"},
      {"oversubscription", number, "Links down over links up at the fat tree's leaves (default 1)"},
      {"torus", text,
       "The network is a torus, such as 8x8x8; list several if jobs get different shapes"},
      {"hop_ns", number, "Latency of each further link"},
      {"sockets", integer, "Sockets in a node"},
      {"cores_per_socket", integer,
       "Cores in a socket (unknown: a node's ranks are spread evenly)"},
      {"node_link_gbytes", number, "GB/s of the link that a node's ranks share"},
      {"node_memory_gbytes", number, "GB/s that transfers inside a node share"}};
}

void apply_topology(Machine& machine, const Field& options) {
  if (const auto preset = options.find("in_network"))
    preset->parsed([&](const std::string& name) { add_in_network_preset(machine, name); });
  options.read_count("sockets", machine.node.sockets);
  options.read_count("cores_per_socket", machine.node.cores_per_socket);
  const auto set_rate = [&](const char* key, Curve& curve, const char* parameter) {
    constexpr double slowest_gbytes = 1e-6;
    if (const auto rate = options.find(key)) {
      curve = Curve::line(0, 1e-3 / rate->number(slowest_gbytes));
      give(machine, parameter);
    }
  };
  set_rate("node_link_gbytes", machine.node.link, "node.link");
  if (options.find("node_memory_gbytes")) machine.node.cores_per_memory.reset();
  set_rate("node_memory_gbytes", machine.node.memory, "node.memory");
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

Flags import_flags() {
  return Flags{collective_flag(), {"ranks", integer, "Ranks that ran, where a log does not say"}} +
         call_flags();
}

MeasurementSet read_measurements(const Field& options, const Context& context) {
  ImportOptions known;
  options.read_named("collective", known.collective);
  options.read_text("algorithm", known.algorithm);
  options.read_count("ranks", known.ranks);
  options.read_count("ppn", known.ranks_per_node);
  options.read_named("placement", known.placement);
  options.read_text("level", known.level);
  options.read_named("datatype", known.datatype);
  options.read_named("op", known.op);
  options.read_named("statistic", known.statistic);
  options.read_bytes("segment_bytes", known.segment_bytes);
  options.read_count("fanout", known.fanout, 0);
  options.read_count("root", known.root, 0);
  if (const auto library = options.find("library"))
    known.library = library->parsed(parse_library).text();
  MeasurementSet set;
  for (const Field& file : options.items_of("files")) {
    const Context::Input input = context.input(file);
    merge_into(set, import_text(input.text, input.name, known));
  }
  return set;
}

std::vector<Bytes> read_sizes(const Field& field) {
  if (field.json().is_string()) return field.parsed(parse_series);
  if (!field.json().is_array()) return {field.bytes()};
  if (field.json().empty() || field.json().size() > max_sweep_points) {
    field.fail("a list has from 1 to the limit of " + std::to_string(max_sweep_points) + " items");
  }
  std::vector<Bytes> sizes;
  for (const Field& item : field.items()) sizes.push_back(item.bytes());
  return sizes;
}

std::vector<Rank> read_counts(const Field& field) {
  if (field.json().is_number()) return {field.count()};
  std::vector<Rank> counts;
  for (const std::int64_t value : read_sizes(field)) {
    if (value < 1 || value > max_ranks)
      field.fail(std::to_string(value) + " is not from 1 to the limit of " +
                 std::to_string(max_ranks));
    counts.push_back(static_cast<Rank>(value));
  }
  return counts;
}

std::vector<Collective> read_collectives(const Field& field) {
  return field.parsed([](const std::string& names) {
    if (names == "all") return std::vector(all_collectives.begin(), all_collectives.end());
    std::vector<Collective> collectives;
    for (const std::string& name : split(names, ',')) {
      const auto collective = parse_named<Collective>(name);
      if (collective == Collective::pingpong)
        throw Error("pingpong is not a collective with algorithms");
      if (std::ranges::count(collectives, collective) == 0) collectives.push_back(collective);
    }
    return collectives;
  });
}

bool is_set(const Field& options, const std::string& toggle) {
  const std::optional<Field> field = options.find(toggle);
  return field && field->flag();
}

std::map<std::string, double> read_assignments(const Field& field,
                                               const std::vector<std::string>& keys) {
  std::map<std::string, double> values;
  for (const std::string& item : split(field.text(), ',')) {
    const std::vector<std::string> sides = split(item, '=');
    const double value = sides.size() == 2 ? to_number(sides[1]).value_or(-1) : -1;
    if (!(value >= 0 && value <= Field::largest_number))
      field.fail("\"" + item + "\" is not NAME=NUMBER with a number of at least 0");
    if (!keys.empty() && std::ranges::count(keys, sides[0]) == 0)
      field.fail("\"" + sides[0] + "\" is not one of " + join(keys, ", "));
    if (!values.emplace(sides[0], value).second) field.fail(sides[0] + " is given twice");
  }
  return values;
}

}  // namespace collcast::cli
