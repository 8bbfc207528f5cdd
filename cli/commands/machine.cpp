#include <fmt/format.h>

#include "cli/options/options.hpp"
#include "cli/output/machine_text.hpp"
#include "cli/output/text_table.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "data/presets.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/simulator_files.hpp"

namespace collcast::cli {
namespace {

constexpr double us_per_ns = 1e-3;

std::map<std::string, double> read_parameters(const Field& field,
                                              const std::vector<std::string>& required,
                                              std::vector<std::string> allowed) {
  allowed.insert(allowed.begin(), required.begin(), required.end());
  std::map<std::string, double> values = read_assignments(field, allowed);
  for (const std::string& key : required) {
    if (!values.contains(key)) field.fail(key + " is missing; give " + join(required, ", "));
  }
  return values;
}

Machine given_machine(const Level& level, double gamma_ns, const std::string& description) {
  Machine machine{{.levels = {level}}, "given", description};
  if (gamma_ns > 0) machine.node.reductions = {{.time = Curve::line(0, gamma_ns * us_per_ns)}};
  return machine;
}

Machine loggp_machine(const Field& field) {
  std::map<std::string, double> ns =
      read_parameters(field, {"L", "o", "g", "G"}, {"O", "S", "gamma"});
  const LogGpSegment loggp{0,
                           ns["L"] * us_per_ns,
                           ns["o"] * us_per_ns,
                           ns["g"] * us_per_ns,
                           ns["G"] * us_per_ns,
                           ns["O"] * us_per_ns};
  constexpr double usual_threshold_bytes = 65535;
  const double threshold =
      std::min<double>(ns.try_emplace("S", usual_threshold_bytes).first->second, max_bytes);
  return given_machine({.name = inter_node,
                        .eager_limit_bytes = static_cast<Bytes>(threshold),
                        .alpha_beta = {{as_alpha_beta(loggp)}},
                        .loggp = {loggp}},
                       ns["gamma"], "LogGP " + field.text());
}

Machine alpha_beta_machine(const Field& field) {
  std::map<std::string, double> ns = read_parameters(field, {"alpha", "beta"}, {"gamma"});
  return given_machine({.name = inter_node,
                        .alpha_beta = Curve::line(ns["alpha"] * us_per_ns, ns["beta"] * us_per_ns)},
                       ns["gamma"], field.text());
}

std::vector<std::string> machine_formats() { return {"json", "simgrid", "loggopsim"}; }

std::size_t level_to_export(const Machine& machine, const Field& options) {
  const std::optional<Field> name = options.find("level");
  if (!name) return farthest_known_level(machine);
  if (const auto level = machine.find_level(name->text())) return *level;
  name->fail(unknown_name("level", name->text(), machine.level_names()).what());
}

Reply export_machine(const Machine& machine, const std::string& format, const Field& options) {
  Rank nodes = 64;
  options.read_count("nodes", nodes, 2);
  const std::size_t level = level_to_export(machine, options);
  const std::string& level_name = machine.levels[level].name;
  const SimulatorFile file =
      format == "simgrid" ? to_simgrid(machine, level, nodes) : to_loggopsim(machine, level);
  Reply reply{
      .json = {{"format", format}, {"level", level_name}, {"text", file.text}, {"lost", file.lost}},
      .document = file.text,
      .document_is_result = true};
  for (const std::string& loss : file.lost) reply.warnings.push_back("lost: " + loss);
  if (machine.provenance.is_assumed(level_name + ".one_way"))
    reply.assumed.push_back(level_name + ": this level was not measured");
  return reply;
}

Reply run_machine(const Field& options, Context& context) {
  const std::array sources = {options.find("loggp"), options.find("alpha_beta"),
                              options.find("machine")};
  if (std::ranges::count(sources, true, &std::optional<Field>::has_value) != 1)
    throw Error("give exactly one of --loggp, --alpha-beta and a machine to start from");
  const auto& [loggp, alpha_beta, stored] = sources;
  Machine machine = loggp        ? loggp_machine(*loggp)
                    : alpha_beta ? alpha_beta_machine(*alpha_beta)
                                 : *context.machine(options["machine"]);
  options.read_flag("receiver_holds_cpu", machine.receiver_holds_cpu);
  options.read_text("name", machine.name);
  apply_topology(machine, options);
  std::string format = "json";
  options.read_text("format", format);
  if (std::ranges::count(machine_formats(), format) == 0)
    options["format"].fail(unknown_name("format", format, machine_formats()).what());
  if (const auto nodes = options.find("nodes"); nodes && format != "simgrid")
    nodes->fail("this needs --format simgrid");
  if (format != "json") return export_machine(machine, format, options);
  if (const auto level = options.find("level")) level->fail("this needs a simulator's --format");
  return {.json = machine_to_json(machine),
          .text = [machine] { return describe_machine(machine); },
          .document = machine_to_text(machine)};
}

Reply run_presets(const Field& /*options*/, Context& context) {
  Reply reply;
  TextTable table({"<machine", "<description"});
  reply.json["presets"] = json_list(machine_presets(), [&](const std::string& name) {
    const std::string description = preset_machine(name).description;
    table.add({name, description});
    return Json{{"name", name}, {"description", description}};
  });
  reply.json["in_network"] = in_network_presets();
  reply.json["named"] = context.named_machines();
  reply.text = [table] {
    return table.text() + "\nFor --in-network: " + join(in_network_presets(), ", ") + "\n";
  };
  return reply;
}

}  // namespace

Command machine_command() {
  using enum Flag::Type;
  return {"machine",
          "Write a machine from given parameters, or show, change or export one",
          {"collcast machine --loggp L=2500,o=1500,g=1000,G=6 -o loggp.json",
           "collcast machine --alpha-beta alpha=1500,beta=0.08,gamma=0.03 -o line.json",
           "collcast machine hdr --fat-tree 40 --oversubscription 3 -o tapered.json",
           "collcast machine machine.json --format simgrid --nodes 128 -o platform.xml"},
          Flags{machine_argument(Flag::Use::optional_argument),
                {"loggp", text,
                 "L=,o=,g=,G= and optionally O=,gamma= in ns and ns per byte, and S= in bytes "
                 "(default 65535)"},
                {"alpha_beta", text, "alpha=,beta= and optionally gamma=, in ns and ns per byte"},
                {"receiver_holds_cpu", toggle,
                 "As in LogGOPSim, a message holds its receiver's CPU for the whole transfer"},
                {"name", text, "Of the machine"},
                {"format",
                 text,
                 "json; simgrid for a platform file; loggopsim for that simulator's options",
                 {},
                 machine_formats()},
                {"nodes", integer, "Hosts in the SimGrid platform (default 64)"},
                {"level",
                 text,
                 "The level that a simulator's network gets (default: the farthest measured)",
                 {},
                 {standard_levels.begin(), standard_levels.end()}}} +
              topology_flags(),
          run_machine};
}

Command presets_command() {
  return {"presets",
          "List the built-in machines and reducing switches",
          {"collcast presets"},
          {},
          run_presets,
          true};
}

}  // namespace collcast::cli
