#include <fmt/core.h>

#include "cli/launch.hpp"
#include "cli/options.hpp"
#include "cli/text_table.hpp"
#include "models/files/measurement_file.hpp"

namespace collcast::cli {
namespace {

/// One line for each series of timings.
std::string summarise(const MeasurementSet& set) {
  std::map<std::tuple<Kind, std::string, std::string, std::optional<Rank>>,
           std::vector<const Measurement*>>
      series;
  for (const Measurement& row : set.measurements)
    series[{row.kind, row.level, row.algorithm, row.ranks}].push_back(&row);
  TextTable table(
      {"<kind", "<level or algorithm", "ranks", "timings", "smallest", "time", "largest", "time"});
  for (const auto& [key, rows] : series) {
    const auto [first, last] = std::ranges::minmax(rows, {}, &Measurement::bytes);
    table.add({kind_name(first->kind), first->collective() ? first->algorithm : first->level,
               first->ranks ? std::to_string(*first->ranks) : "-", std::to_string(rows.size()),
               format_bytes(first->bytes), format_time(first->time_us), format_bytes(last->bytes),
               format_time(last->time_us)});
  }
  return table.text();
}

Reply reply_with(const MeasurementSet& set) {
  Reply reply{.json = measurements_to_json(set), .text = [set] { return summarise(set); }};
  reply.document = to_text(reply.json);
  reply.take_notes(set);
  return reply;
}

/// The options that go to the probe as they are.
Flags passed_flags() {
  using enum Flag::Type;
  return {
      {"quick", toggle, "Fewer sizes, in a few seconds"},
      {"compute", toggle, "Also time memory, cache and threads, for `collcast spmv`"},
      {"no_point_to_point", toggle, "Time collectives only"},
      {"execute", toggle,
       "Run collcast's own schedules in place of the library's algorithms, and compare the "
       "results"},
      {"switch", text, "With --execute: the [IPV4:]PORT of a running `collcast-probe --aggregate`"},
      {"ppn", integer, "With --execute: treat each K ranks as a node"},
      {"algorithms", text, "Only these algorithms of the collectives"},
      {"samples", integer, "Least samples before a median counts as stable"},
      {"seed", integer, "Of the sizes and their order"},
      {"datatype", text, "Element type of the collectives", {}, all_names<Datatype>()},
      {"root", integer, "Root of the collectives"},
      {"segment_bytes", size, "Segment size of the forced algorithms"},
      {"fanout", integer, "Chains or radix of the forced algorithms"}};
}

std::vector<std::string> probe_arguments(const Field& options) {
  std::vector<std::string> arguments;
  for (const Flag& flag : passed_flags()) {
    const std::optional<Field> value = options.find(flag.name);
    if (!value) continue;
    arguments.push_back(flag.spelling());
    if (flag.type != Flag::Type::toggle)
      arguments.push_back(flag.type == Flag::Type::integer ? std::to_string(value->count(0))
                                                           : value->text());
  }
  const auto pass_list = [&](const char* flag, const char* key, const auto& read,
                             const auto& spell) {
    const std::optional<Field> list = options.find(key);
    if (!list) return;
    std::vector<std::string> items;
    for (const auto item : read(*list)) items.push_back(spell(item));
    arguments.insert(arguments.end(), {flag, join(items, ",")});
  };
  const auto in_digits = [](std::int64_t number) { return std::to_string(number); };
  pass_list("--collectives", "collectives", read_collectives, name_of<Collective>);
  pass_list("--sizes", "bytes", read_sizes, in_digits);
  pass_list("--ranks", "ranks", read_counts, in_digits);
  return arguments;
}

Reply run_probe(const Field& options, Context& /*context*/) {
  ProbeLauncher::Launch launch{.arguments = probe_arguments(options),
                               .budget_s = is_set(options, "quick") ? 5.0 : 40.0};
  options.read_number("budget", launch.budget_s, 0.1);
  Reply reply = reply_with(ProbeLauncher(options).run(launch));
  reply.document_is_result = true;
  return reply;
}

Reply run_import(const Field& options, Context& context) {
  return reply_with(read_measurements(options, context));
}

}  // namespace

Command probe_command() {
  using enum Flag::Type;
  return {
      "probe",
      "Measure this machine with real MPI",
      {"collcast probe --quick -o node.json",
       "collcast probe --launcher \"srun -N 2 --ntasks-per-node 64\" -o cluster.json",
       "collcast probe --launcher \"mpirun -np 8\" --collectives allreduce,reduce -o timings.json"},
      launch_flags() +
          Flags{{"collectives", text, "Also time these, by default and with each algorithm forced"},
                {"bytes", list, "Sizes of the collectives"},
                {"ranks", list,
                 "Run the collectives on the first N ranks, for each N (default: all)"},
                {"budget", number, "Seconds to spend (default: 5 with --quick, else 40)"}} +
          passed_flags(),
      run_probe};
}

Command import_command() {
  return {"import",
          "Read other tools' logs into the measurements format",
          {"collcast import osu_latency.txt --level inter_node -o latency.json",
           "collcast import osu_allreduce.txt --ranks 64 --ppn 32 --json"},
          Flags{files_argument()} + import_flags(),
          run_import};
}

}  // namespace collcast::cli
