#include "fit/tuning/tune.hpp"

#include <fmt/core.h>

#include <chrono>
#include <filesystem>
#include <set>

#include "cli/journal.hpp"
#include "cli/launch.hpp"
#include "cli/options.hpp"
#include "cli/table_options.hpp"
#include "cli/text_table.hpp"
#include "data/presets.hpp"
#include "models/atomic_file.hpp"
#include "models/files/machine_file.hpp"

namespace collcast::cli {
namespace {

constexpr double share_for_probe = 0.2;
constexpr double least_launch_s = 0.3;

std::string case_argument(const TrialCall& call) {
  return fmt::format("{},{},{},{},{},{}", name_of(call.collective), call.choice.algorithm,
                     call.ranks, call.bytes, call.choice.segment_bytes,
                     call.choice.fanout ? std::to_string(*call.choice.fanout) : "");
}

/// Launches the probe, and keeps everything that it measures in the journal.
class JournalledBench {
 public:
  JournalledBench(const Field& options, const std::string& output)
      : launcher_(options), journal_(output + ".journal", launcher_.launcher()) {
    options.read_number("budget", budget_s_, 1);
    if (journal_.resumed() > 0)
      progress(
          fmt::format("resuming with {} measurements from an earlier run", journal_.resumed()));
  }

  [[nodiscard]] double seconds_left() const {
    return budget_s_ -
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  void progress(const std::string& news) const {
    fmt::print(stderr, "tune: {:.0f} s left: {}\n", std::max(0.0, seconds_left()), news);
  }
  void finish() { journal_.remove(); }

  MeasurementSet probe() {
    progress("probing the machine");
    constexpr double longest_probe_s = 40;
    const double budget_s = std::min(longest_probe_s, share_for_probe * budget_s_);
    if (journal_.saved("probe").provenance.empty()) launch("probe", {"--quick"}, {}, budget_s);
    return journal_.saved("probe");
  }

  /// Times the calls that the stage does not have yet. `one_by_one` gives each algorithm a launch
  /// of its own.
  MeasurementSet time(const std::string& stage, const std::vector<TrialCall>& calls,
                      const std::map<std::string, std::string>& environment, double budget_s,
                      bool one_by_one) {
    std::set<TrialCall> known;
    for (const Measurement& row : journal_.saved(stage).measurements) known.insert(call_of(row));
    std::map<std::string, std::vector<std::string>> launches;
    for (const TrialCall& call : calls) {
      if (known.contains(call)) continue;
      std::vector<std::string>& arguments = launches[one_by_one ? call.choice.algorithm : ""];
      if (arguments.empty()) arguments = {"--no-point-to-point"};
      arguments.insert(arguments.end(), {"--case", case_argument(call)});
    }
    for (const auto& entry : launches)
      launch(stage, entry.second, environment, budget_s / static_cast<double>(launches.size()));
    return journal_.saved(stage);
  }

 private:
  void launch(const std::string& stage, const std::vector<std::string>& arguments,
              const std::map<std::string, std::string>& environment, double budget_s) {
    const double probe_s = std::max(least_launch_s, budget_s - overhead_s_);
    const double before_s = seconds_left();
    (void)launcher_.run({arguments, probe_s, environment,
                         [&](const MeasurementSet& part) { journal_.save(stage, part); }});
    overhead_s_ = std::max(overhead_s_, before_s - seconds_left() - probe_s);
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double budget_s_ = 120;
  double overhead_s_ = 0.5;  ///< Of starting and ending a launch, at its worst so far.
  ProbeLauncher launcher_;
  Journal journal_;
};

/// Fills in what the flags leave open from the launch itself.
void complete_from_launch(SelectOptions& selection, const Field& options,
                          const MeasurementSet& probed) {
  const auto count_of = [&](const char* key) {
    return static_cast<Rank>(to_number(probed.provenance.at(key)).value_or(1));
  };
  if (!options.find("ranks")) selection.ranks = {count_of("ranks")};
  if (std::ranges::max(selection.ranks) > count_of("ranks"))
    options["ranks"].fail(fmt::format("the launcher starts only {} ranks", count_of("ranks")));
  if (options.find("ppn") && selection.ranks_per_node != std::vector{count_of("ranks_per_node")}) {
    options["ppn"].fail(
        fmt::format("the launcher puts {} ranks on a node; change that in --launcher",
                    count_of("ranks_per_node")));
  }
  selection.ranks_per_node = {count_of("ranks_per_node")};
  if (!options.find("collectives") && !options.find("collective"))
    selection.collectives = {Collective::allreduce, Collective::reduce};
  if (!options.find("bytes")) selection.largest_bytes = 4 * mebibyte;
  if (!selection.job.library)
    selection.job.library = recognise_library(probed.provenance.at("library"));
}

std::string describe_tuning(const Tuning& tuning) {
  TextTable table({"<collective", "ranks", "size", "<choice", "untouched", "tuned", "gain", "<"});
  for (const VerifiedCall& each : tuning.verified) {
    table.add({name_of(each.call.collective), std::to_string(each.call.ranks),
               format_bytes(each.call.bytes), each.call.choice.text(),
               format_time(each.untouched_us), format_time(each.tuned_us),
               fmt::format("{:.2f}×", each.untouched_us / each.tuned_us),
               each.is_reverted       ? "slower, so left to the default"
               : each.is_within_noise ? "within the noise"
                                      : ""});
  }
  return fmt::format("Timed {} of {} candidates.\n", tuning.timed, tuning.candidates) +
         (tuning.measured_gain
              ? table.text() +
                    fmt::format("Measured gain: {:.2f}×, as a geometric mean over those calls.\n",
                                *tuning.measured_gain)
              : "");
}

Reply run_tune(const Field& options, Context& context) {
  if (!options.find("output"))
    throw Error("tune needs -o FILE, on a file system that every node sees");
  const std::string output = options["output"].text();
  SelectOptions selection = read_select_options(options);
  if (const auto path = options.find("save_machine")) require_writable(path->text());
  std::optional<TableFormat> wanted;
  options.read_named("format", wanted);
  JournalledBench machine(options, output);
  const MeasurementSet probed = machine.probe();
  complete_from_launch(selection, options, probed);
  const Family family = selection.job.library.value_or(Library{}).family;
  if (family != Family::openmpi && family != Family::mpich)
    throw Error(
        "tune can force the algorithms of Open MPI and MPICH only; use probe, fit and select");
  const TableFormat loaded = family == Family::mpich ? TableFormat::mpich : TableFormat::openmpi;
  const TableFormat format = wanted.value_or(loaded);
  std::vector<std::string> notes = restrict_to_format(format, selection);
  restrict_to_format(loaded, selection);
  ExportOptions exporting =
      read_export_options(options, loaded, context, probed.provenance.at("host"));

  ExportOptions trial = exporting;
  trial.path += ".trial";

  const auto time_launch = [&](const std::vector<TrialCall>& calls, const SelectionTable* table,
                               double budget_s) {
    if (table == nullptr) return machine.time("untouched", calls, {}, budget_s, false);
    const ExportedTable exported = export_table(*table, loaded, trial);
    write_whole_file(trial.path, exported.text);
    // Timings under another table must not be taken up after a restart.
    return machine.time(fmt::format("tuned-{}", std::hash<std::string>()(exported.text)), calls,
                        exported.environment, budget_s, false);
  };
  const Bench bench{[&](const std::vector<TrialCall>& calls, double budget_s) {
                      return machine.time("forced", calls, {}, budget_s, family == Family::mpich);
                    },
                    time_launch, [&] { return machine.seconds_left(); },
                    [&](const std::string& news) { machine.progress(news); }};
  Tuning tuning = tune(probed, {.base = preset_machine(default_base)}, selection, bench);
  tuning.machine.name = exporting.machine_name;
  if (const auto path = options.find("save_machine"))
    write_whole_file(path->text(), machine_to_text(tuning.machine));

  Reply reply = reply_with_table(tuning.table, format, exporting);
  write_whole_file(output, reply.document.value_or(""));
  machine.finish();
  std::filesystem::remove(trial.path);
  reply.json.update({{"candidates", tuning.candidates},
                     {"timed", tuning.timed},
                     {"measured_gain", or_null(tuning.measured_gain)}});
  reply.json["verified"] = json_list(tuning.verified, [](const VerifiedCall& each) {
    return Json{{"collective", name_of(each.call.collective)},
                {"ranks", each.call.ranks},
                {"bytes", each.call.bytes},
                {"algorithm", each.call.choice.algorithm},
                {"untouched_us", each.untouched_us},
                {"tuned_us", each.tuned_us},
                {"reverted", each.is_reverted}};
  });
  reply.text = [summary = describe_tuning(tuning), table = reply.text] {
    return summary + table();
  };
  reply.warnings.insert(reply.warnings.end(), notes.begin(), notes.end());
  reply.take_notes(tuning);
  return reply;
}

}  // namespace

Command tune_command() {
  return {
      "tune",
      "Probe, fit, time the close calls, write a table, and measure its gain",
      {"collcast tune --launcher \"mpirun -np 8\" --ranks 4,6,8 --budget 120 -o rules.conf",
       "collcast tune --launcher srun --collectives all -o rules.conf"},
      launch_flags() +
          Flags{{"budget", Flag::Type::number, "Seconds for the whole job (default 120)"},
                {"save_machine", Flag::Type::text, "Also write the fitted machine to this file"}} +
          table_flags(),
      run_tune};
}

}  // namespace collcast::cli
