#include <fmt/format.h>

#include <utility>

#include "cli/launching/launch.hpp"
#include "cli/options/options.hpp"
#include "cli/output/text_table.hpp"
#include "models/atomic_file.hpp"
#include "models/files/measurement_file.hpp"
#include "models/files/text_file.hpp"
#include "probes/stream.hpp"

namespace collcast::cli {
namespace {

/// One line for each series of timings.
class SeriesTable {
 public:
  void add(const Measurement& row) {
    const Timed timed(row.bytes, row.time_us);
    const std::string& name = row.collective() ? row.algorithm : row.level;
    Line& line = lines_.try_emplace({row.kind, name, row.ranks}, Line{timed, timed}).first->second;
    line = {std::min(line.smallest, timed), std::max(line.largest, timed), line.timings + 1};
  }

  [[nodiscard]] std::string text() const {
    TextTable table({"<kind", "<level or algorithm", "ranks", "timings", "smallest", "time",
                     "largest", "time"});
    for (const auto& [key, line] : lines_) {
      const auto& [kind, name, ranks] = key;
      table.add({kind_name(kind), name, ranks ? std::to_string(*ranks) : "-",
                 std::to_string(line.timings), format_bytes(line.smallest.first),
                 format_time(line.smallest.second), format_bytes(line.largest.first),
                 format_time(line.largest.second)});
    }
    return table.text();
  }

 private:
  using Timed = std::pair<Bytes, double>;
  struct Line {
    Timed smallest;
    Timed largest;
    std::size_t timings = 0;
  };

  std::map<std::tuple<Kind, std::string, std::optional<Rank>>, Line> lines_;
};

Reply reply_with(const MeasurementSet& set) {
  SeriesTable table;
  for (const Measurement& row : set.measurements) table.add(row);
  Reply reply{.json = measurements_to_json(set),
              .text = [table] { return table.text(); },
              .document = measurements_to_text(set)};
  reply.take_notes(set);
  return reply;
}

/// The options that go to the probe as they are.
Flags passed_flags() {
  using enum Flag::Type;
  return {
      {"quick", toggle, "Fewer sizes, in a few seconds"},
      {"survey", toggle,
       "Time every node's link in place of the usual messages, for `collcast diagnose`"},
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
  const ProbeLauncher launcher(options);
  std::string output;
  options.read_text("output", output);
  if (!output.empty()) require_room(output, room_for_timings);
  MeasurementSet so_far;
  launch.on_results = [&](const MeasurementSet& part) { merge_into(so_far, part); };
  try {
    Reply reply = reply_with(launcher.run(launch));
    reply.document_is_result = reply.was_measured = true;
    return reply;
  } catch (const Error& error) {
    if (so_far.measurements.empty()) throw;
    throw Error(fmt::format("{}. The {} timings taken until then were written to {}", error.what(),
                            so_far.measurements.size(),
                            rescue("timings.json", measurements_to_text(so_far))));
  }
}

/// Keeps no row, since a million of them take several times the memory of their text.
Reply import_as_text(const Field& options, const Context& context) {
  const ImportOptions known = read_import_options(options);
  const bool wants_document = context.prints_json() || options.find("output");
  const auto is_unwanted = unwanted_rows(options);
  SeriesTable table;
  MeasurementWriter writer;
  MeasurementSet notes;
  std::size_t rows = 0;
  for_each_log(options, context, notes.warnings, [&](const Context::Input& input) {
    merge_into(notes, import_rows(input.text, input.name, known, [&](const Measurement& row) {
                 if (++rows > max_measurements) throw InputError(row.source, too_many_timings());
                 if (is_unwanted(row)) return;
                 table.add(row);
                 if (wants_document) writer.add(row);
               }));
  });
  Reply reply{.json = nullptr,
              .text = [table = std::move(table)] { return table.text(); },
              .document = writer.take_text(notes)};
  reply.take_notes(notes);
  if (std::cmp_greater(reply.document.value().size(), max_file_bytes)) {
    reply.warnings.push_back("the result is above the " + format_bytes(max_file_bytes) +
                             " that collcast reads; give other commands the logs themselves");
  }
  return reply;
}

Reply run_import(const Field& options, Context& context) {
  if (context.is_api() || options.find("format"))
    return reply_with(read_measurements(options, context));
  return import_as_text(options, context);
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
