#include "fit/tuning/tune.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "cli/options.hpp"
#include "cli/table_options.hpp"
#include "cli/text_table.hpp"
#include "cli/tuning_bench.hpp"
#include "data/presets.hpp"
#include "models/atomic_file.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/profile.hpp"

namespace collcast::cli {
namespace {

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
  if (!options.find("bytes")) selection.largest_bytes = 4 * mebibyte;
}

std::vector<Collective> collectives_to_tune(const std::optional<Profile>& profile) {
  std::vector<Collective> collectives;
  for (const Collective collective : all_collectives) {
    const bool is_wanted =
        profile ? std::ranges::count(profile->entries, collective, &ProfileEntry::collective) > 0
                : collective == Collective::reduce;
    if (is_wanted || collective == Collective::allreduce) collectives.push_back(collective);
  }
  return collectives;
}

/// The format that the library loads. Throws unless it has one, and its algorithms can be forced.
TableFormat tunable_format(const Library& library) {
  const auto can_be_tuned = [](const Implementation& each) {
    return each.forcing() != Implementation::Forcing::none;
  };
  const std::optional<TableFormat> format = implementation_of(library).table_format(library);
  if (format && can_be_tuned(implementation_of(library))) return *format;
  std::vector<std::string> titles;
  for (const Implementation* const each : implementations()) {
    if (can_be_tuned(*each)) titles.emplace_back(each->identity.title);
  }
  throw Error(
      fmt::format("tune can force the algorithms of {}, but not of {}; use probe, fit and "
                  "select",
                  join(titles, " and "), library.title()));
}

/// The options with the probe's library, once all that can be wrong with them has been tried.
nlohmann::json checked_before_launch(const Field& options, const ProbeLauncher& launcher) {
  std::set<std::filesystem::path> outputs;
  for (const char* const key : {"output", "save_machine", "save_profile"}) {
    const auto path = options.find(key);
    if (!path) continue;
    require_writable(path->text());
    if (!outputs.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path->text())))
             .second)
      path->fail(path->text() + " is also written by another option; name another file");
  }
  if (options.find("save_profile") && (!options.find("program") || options.find("profile")))
    options["save_profile"].fail("a profile is taken of the program after --, without --profile");
  for (const char* const key : {"ranks", "bytes"}) {
    if (options.find(key) && (options.find("profile") || options.find("program")))
      options[key].fail("the program's own calls say what is tuned; leave this out");
  }
  nlohmann::json settled = options.json();
  if (!options.find("library")) settled["library"] = launcher.library().text();
  SelectOptions selection = read_select_options(Field(settled, ""));
  TableFormat format = tunable_format(selection.job.library.value());
  options.read_named("format", format);
  restrict_to_format(format, selection);
  return settled;
}

std::string gain_in_words(const MeasuredGain& gain) {
  return fmt::format("{:.2f}× ({:.2f} to {:.2f})", gain.ratio, gain.low, gain.high);
}

std::string describe_rules(const Tuning& tuning) {
  TextTable table({"<collective", "ranks", "<sizes", "<choice", "gain (90%)", "<evidence"});
  for (const Block& block : tuning.table.blocks) {
    for (std::size_t index = 0; index < block.rules.size(); ++index) {
      const Rule& rule = block.rules[index];
      if (rule.choice.is_default()) continue;
      const std::optional<Bytes> last = block.last_bytes(index);
      table.add({name_of(block.collective),
                 block.from_ranks == block.to_ranks
                     ? std::to_string(block.from_ranks)
                     : fmt::format("{}-{}", block.from_ranks, block.to_ranks),
                 format_bytes(rule.from_bytes) + (!last ? " and more"
                                                  : last == rule.from_bytes
                                                      ? ""
                                                      : " to " + format_bytes(*last)),
                 rule.choice.text(), gain_in_words({rule.gain, rule.gain_low, rule.gain_high}),
                 rule.evidence});
    }
  }
  return table.text();
}

std::string describe_tuning(const Tuning& tuning, const std::string& program,
                            const std::string& activation) {
  const auto checked = std::ranges::count_if(
      tuning.verified, [](const VerifiedCall& each) { return !each.call.choice.is_default(); });
  std::string text = fmt::format(
      "Timed {} of {} candidates, and checked rules at {} sizes in fresh launches; {} were left to "
      "the default.\n",
      tuning.timed, tuning.candidates, checked,
      std::ranges::count(tuning.verified, true, &VerifiedCall::is_reverted));
  if (!tuning.keeps_default()) text += describe_rules(tuning);
  if (tuning.program && tuning.program->runs > 0 && tuning.program->speedup) {
    text += fmt::format(
        "{} took {} without the rules and {} with them, over {} runs in turns: {}.\n", program,
        format_time(tuning.program->default_s * 1e6), format_time(tuning.program->tuned_s * 1e6),
        tuning.program->runs, gain_in_words(*tuning.program->speedup));
  } else if (!tuning.keeps_default()) {
    text += fmt::format("Measured gain: {}, as a geometric mean over the sizes checked.\n",
                        gain_in_words({tuning.measured_gain.value_or(1), tuning.measured_gain_low,
                                       tuning.measured_gain_high}));
  }
  if (tuning.keeps_default())
    return text + "No gain was shown, so keep the default. The table changes nothing.\n";
  return text + activation;
}

Json tuning_to_json(const Tuning& tuning) {
  const auto if_measured = [&](double value) {
    return tuning.measured_gain ? Json(value) : Json();
  };
  Json json = {{"verdict", tuning.keeps_default() ? "keep the default" : "use the table"},
               {"candidates", tuning.candidates},
               {"timed", tuning.timed},
               {"measured_gain", or_null(tuning.measured_gain)},
               {"measured_gain_low", if_measured(tuning.measured_gain_low)},
               {"measured_gain_high", if_measured(tuning.measured_gain_high)}};
  json["verified"] = json_list(tuning.verified, [](const VerifiedCall& each) {
    return Json{{"collective", name_of(each.call.collective)},
                {"ranks", each.call.ranks},
                {"bytes", each.call.bytes},
                {"algorithm", each.call.choice.algorithm},
                {"untouched_us", each.untouched_us},
                {"tuned_us", each.tuned_us},
                {"gain", each.gain.ratio},
                {"gain_low", each.gain.low},
                {"gain_high", each.gain.high},
                {"launches", each.launches},
                {"reverted", each.is_reverted}};
  });
  if (const std::optional<ProgramTrial>& trial = tuning.program) {
    const auto part = [&](double MeasuredGain::*member) {
      return trial->speedup ? Json(*trial->speedup.*member) : Json();
    };
    json["application"] = {{"default_s", trial->default_s},
                           {"tuned_s", trial->tuned_s},
                           {"speedup", part(&MeasuredGain::ratio)},
                           {"speedup_low", part(&MeasuredGain::low)},
                           {"speedup_high", part(&MeasuredGain::high)},
                           {"runs", trial->runs}};
  }
  return json;
}

std::optional<Profile> profile_to_tune_for(const Field& options, const Context& context,
                                           TuningBench& machine) {
  if (const auto file = options.find("profile")) {
    const Context::Input input = context.input(*file);
    Profile profile = read_profile(input.text, input.name);
    profile.require_within_limit();
    if (machine.application()) machine.warm_up_program();
    return profile;
  }
  if (!machine.application()) return std::nullopt;
  const Application::Profiled run = machine.profile_program();
  if (const auto path = options.find("save_profile")) write_whole_file(path->text(), run.csv);
  return run.profile;
}

Reply run_tune(const Field& given, Context& context) {
  if (!given.find("output"))
    throw Error("tune needs -o FILE, on a file system that every node sees");
  const std::string output = given["output"].text();
  TuningBench machine(given, output);
  const nlohmann::json settled = checked_before_launch(given, machine.launcher());
  const Field options(settled, "");
  SelectOptions selection = read_select_options(options);
  const Library library = selection.job.library.value();
  const TableFormat loaded = tunable_format(library);
  TableFormat format = loaded;
  options.read_named("format", format);
  ExportOptions exporting = read_export_options(
      options, loaded, context, "", {machine.launcher().probe(), machine.launcher().command()[0]});

  const std::optional<Profile> profile = profile_to_tune_for(options, context, machine);
  const MeasurementSet probed = machine.probe();
  complete_from_launch(selection, options, probed);
  if (!options.find("collectives") && !options.find("collective"))
    selection.collectives = collectives_to_tune(profile);
  const std::vector<std::string> notes = restrict_to_format(format, selection);
  restrict_to_format(loaded, selection);
  exporting.machine_name = probed.provenance.at("host");
  if (probed.provenance.contains("outranked_by"))
    exporting.outranked_by = split(probed.provenance.at("outranked_by"), ',');

  const Bench bench = machine.bench(library, loaded, exporting);
  const FitOptions fitting{.base = preset_machine(default_base)};
  Tuning tuning = profile ? tune_for(*profile, probed, fitting, selection, bench)
                          : tune(probed, fitting, selection, bench);
  tuning.machine.name = exporting.machine_name;
  if (const auto path = options.find("save_machine"))
    write_whole_file(path->text(), machine_to_text(tuning.machine));

  Reply reply = reply_with_table(tuning.table, format, exporting);
  write_whole_file(output, reply.document.value_or(""));
  machine.finish();
  reply.json.update(tuning_to_json(tuning));
  // The table's own text opens with a line on its gain, and then says how to switch it on.
  const std::string of_table = reply.text();
  const std::string program = machine.application() ? machine.application()->name() : "";
  reply.text = [text = describe_tuning(tuning, printable(program),
                                       of_table.substr(of_table.find('\n') + 1))] { return text; };
  if (tuning.keeps_default()) {
    reply.warnings.clear();
  } else {
    add_new(reply.warnings, notes);
  }
  reply.take_notes(tuning);
  return reply;
}

}  // namespace

Command tune_command() {
  using enum Flag::Type;
  return {"tune",
          "Find faster algorithms for a program or a cluster, and prove the gain",
          {"collcast tune --launcher \"mpirun -np 6\" -o rules.conf -- pw.x -in silicon.in",
           "collcast tune --launcher \"mpirun -np 8\" --ranks 4,6,8 --budget 120 -o rules.conf"},
          launch_flags() +
              Flags{{"budget", number,
                     "Seconds for the whole job (default: 120; with a program 280, or 120 and 12 "
                     "of its runs if that is more)"},
                    {"profile", input, "Tune the calls in this profile, each by its time"},
                    {"save_machine", output, "Also write the fitted machine to this file"},
                    {"save_profile", output, "Also write the program's profile to this file"}} +
              table_flags() + Flags{program_argument(Flag::Use::optional_argument)},
          run_tune};
}

}  // namespace collcast::cli
