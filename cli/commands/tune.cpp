#include "advice/tuning/tune.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <iostream>
#include <set>

#include "cli/launching/tuning_bench.hpp"
#include "cli/options/options.hpp"
#include "cli/options/table_options.hpp"
#include "cli/output/tuning_reply.hpp"
#include "collectives/tables/format.hpp"
#include "collectives/tables/plan_file.hpp"
#include "collectives/tables/premises.hpp"
#include "data/presets.hpp"
#include "models/atomic_file.hpp"
#include "models/files/machine_file.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"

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

std::vector<Collective> collectives_to_tune(const std::optional<Profile>& profile,
                                            bool keeps_sums) {
  std::vector<Collective> collectives;
  for (const Collective collective : all_collectives) {
    const bool is_wanted =
        profile ? std::ranges::count(profile->entries, collective, &ProfileEntry::collective) > 0
                : collective == (keeps_sums ? Collective::bcast : Collective::reduce);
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

/// A program gets a plan, unless another format is named.
bool wants_plan(const Field& options) {
  const auto format = options.find("format");
  if (!format) return options.find("program").has_value();
  const bool is_plan = format->named<TableFormat>() == TableFormat::plan;
  if (is_plan && !options.find("program"))
    format->fail(
        "a plan is tuned inside a program, so name one after --; `select --format plan` writes one "
        "from forecasts alone");
  return is_plan;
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
  if (const auto runs = options.find("runs")) {
    if (!options.find("program"))
      runs->fail("this counts the runs of a program, so name one after --");
    if (runs->count() == 1 && options.find("save_profile") && wants_plan(options))
      runs->fail("--save-profile takes a run of its own, so allow 2");
  }
  nlohmann::json settled = options.json();
  if (!options.find("library")) settled["library"] = launcher.library().text();
  SelectOptions selection = read_select_options(Field(settled, ""));
  TableFormat format =
      wants_plan(options) ? TableFormat::plan : tunable_format(selection.job.library.value());
  options.read_named("format", format);
  restrict_to_format(format, selection);
  return settled;
}

std::optional<Profile> profile_to_tune_for(const Field& options, const Context& context,
                                           TuningBench& machine) {
  if (const auto file = options.find("profile")) {
    const Context::Input input = context.input(*file);
    Profile profile = read_profile(input.text, input.name);
    profile.require_within_limit();
    if (machine.application() && !wants_plan(options)) machine.warm_up_program();
    return profile;
  }
  if (!machine.application() || (wants_plan(options) && !options.find("save_profile")))
    return std::nullopt;
  const Application::Profiled run = machine.profile_program();
  if (const auto path = options.find("save_profile")) write_or_rescue(path->text(), run.csv);
  return run.profile;
}

/// A profile from a file may be of another input, or have been edited, so it proves nothing.
void assume_what_was_seen(const Profile& profile, const Field& options, SelectOptions& selection) {
  if (options.find("profile")) return;
  for (const Collective collective : selection.collectives)
    selection.observed[collective] = profile.premises_seen(collective);
}

/// Writes the rules that the timings could not decide beside the table, and says how to try them.
std::string keep_unproved(const Tuning& tuning, TableFormat format, ExportOptions exporting,
                          Reply& reply) {
  exporting.path += ".unproved";
  const ExportedTable exported = export_table(tuning.unproved, format, exporting);
  write_table_files(exported, exporting.path);
  reply.json["unproved"] = reply_with_table(tuning.unproved, exported, format).json;
  reply.json["unproved"]["path"] = exporting.path;
  add_new(reply.warnings, exported.notes);
  return fmt::format("The rules that were tried are kept in {}.\n", printable(exporting.path)) +
         describe_assumptions(tuning.unproved) + describe_activation(tuning.unproved, exported);
}

/// Writes a plan, and gives the part of a reply that says how to use it.
Json write_plan(const Plan& plan, const ExportOptions& exporting, const Library& library) {
  const ExportedTable exported = export_plan(plan, exporting);
  write_or_rescue(exporting.path, exported.text);
  return {{"format", name_of(TableFormat::plan)},
          {"path", exporting.path},
          {"library", library.text()},
          {"assumes", ""},
          {"rules", plan_rules_to_json(plan)},
          {"table", exported.text},
          {"environment", exported.environment},
          {"mpirun_arguments",
           implementation_of(library).forwarding_arguments("mpirun", exported.environment)},
          {"activate", exported.activation}};
}

Reply tune_plan(const Field& options, Context& context, TuningBench& machine) {
  SelectOptions selection = read_select_options(options);
  const Library library = selection.job.library.value();
  ExportOptions exporting = read_export_options(options, TableFormat::plan, context, "");
  exporting.preloaded_library = machine.application().value().profiler_path();
  const std::optional<Profile> profile = profile_to_tune_for(options, context, machine);
  const MeasurementSet probed = machine.probe();
  complete_from_launch(selection, options, probed);
  FitResult fitted = fit_machine(probed, {.base = preset_machine(default_base)});
  fitted.machine.name = exporting.machine_name = probed.provenance.at("host");
  apply_topology(fitted.machine, options);

  // A single run may be the user's real job, whose output is wanted.
  std::ostream* const output = !options.find("runs") || options["runs"].count() > 1 ? nullptr
                               : context.prints_json()                              ? &std::cerr
                                                                                    : &std::cout;
  PlanSearch search =
      search_plan(fitted.machine, {selection.ranks[0], selection.ranks_per_node[0]}, selection,
                  profile ? &*profile : nullptr, machine.plan_bench(exporting, output));
  const std::string program = printable(machine.application().value().name());
  search.plan.note = "Tuned inside " + program +
                     (search.plan.rules.empty() ? ", which gained nothing"
                      : search.proof            ? ", and proved in paired runs"
                                                : ", and not proved in paired runs");
  Reply reply{.json = write_plan(search.plan, exporting, library), .warnings = search.warnings};
  reply.document = reply.json["table"];
  reply.json.update(plan_search_to_json(search));
  std::string text = describe_plan_search(search, program);
  std::string path = options["output"].text();
  if (!search.unproved.empty()) {
    search.plan.rules = search.unproved;
    search.plan.note =
        "Tuned inside " + program + ", whose paired runs could not tell whether it gains";
    exporting.path += ".unproved";
    reply.json["unproved"] = write_plan(search.plan, exporting, library);
    text +=
        fmt::format("The rules that were tried are kept in {}.\n", printable(path += ".unproved"));
  }
  if (!search.plan.rules.empty()) {
    text += fmt::format("To use {}:\n  collcast run {} --launcher {} -- {} ...\n", printable(path),
                        shell_word(path), shell_word(machine.launcher().launcher()),
                        shell_word(program));
    if (std::ranges::any_of(search.plan.rules, [](const PlanRule& rule) {
          return is_reduction(rule.call.collective);
        }))
      reply.warnings.emplace_back(sums_change);
  }
  reply.text = [text] { return text; };
  if (const auto saved = options.find("save_machine"))
    write_or_rescue(saved->text(), machine_to_text(fitted.machine));
  machine.finish();
  return reply;
}

Reply run_tune(const Field& given, Context& context) {
  if (!given.find("output"))
    throw Error("tune needs -o FILE, on a file system that every node sees");
  const std::string output = given["output"].text();
  TuningBench machine(given, output);
  const nlohmann::json settled = checked_before_launch(given, machine.launcher());
  const Field options(settled, "");
  if (wants_plan(options)) return tune_plan(options, context, machine);
  for (const Flag& flag : topology_flags()) {
    if (const auto given_shape = options.find(flag.name))
      given_shape->fail("only a plan can use the network's shape; leave this out");
  }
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
    selection.collectives = collectives_to_tune(profile, selection.keeps_sums);
  if (profile) assume_what_was_seen(*profile, options, selection);
  const std::vector<std::string> notes = restrict_to_format(format, selection);
  restrict_to_format(loaded, selection);
  exporting.machine_name = probed.provenance.at("host");
  if (probed.provenance.contains("outranked_by"))
    exporting.outranked_by = split(probed.provenance.at("outranked_by"), ',');
  if (selection.keeps_sums && std::ranges::count(exporting.outranked_by, "hcoll") > 0) {
    options["same_sums"].fail(
        "a table works here only with hcoll turned off, and that changes the reductions too");
  }

  const Bench bench = machine.bench(library, loaded, exporting);
  const FitOptions fitting{.base = preset_machine(default_base)};
  Tuning tuning = profile ? tune_for(*profile, probed, fitting, selection, bench)
                          : tune(probed, fitting, selection, bench);
  tuning.machine.name = exporting.machine_name;

  const ExportedTable exported = export_table(tuning.table, format, exporting);
  for (const auto& [path, text] : exported.companions) write_or_rescue(path, text);
  write_or_rescue(output, exported.text);
  Reply reply = reply_with_table(tuning.table, exported, format);
  reply.json.update(tuning_to_json(tuning));
  const std::string program = machine.application() ? machine.application()->name() : "";
  std::string text = describe_tuning(tuning, printable(program));
  if (tuning.keeps_default()) {
    reply.warnings.clear();
  } else {
    add_new(reply.warnings, notes);
  }
  if (tuning.is_inconclusive()) text += keep_unproved(tuning, format, exporting, reply);
  text += describe_assumptions(tuning.table);
  const Premises seen =
      (premises_of_table(tuning.table) | premises_of_table(tuning.unproved)) - selection.assumed;
  if (!seen.empty()) {
    text += fmt::format("tune assumed {} because of what it saw in the run that it profiled.\n",
                        premise_words(seen));
    reply.assumed.push_back(premise_words(seen) +
                            ": in the run that was profiled, this held on every rank for every "
                            "call that the rules can reach");
  }
  if (!tuning.keeps_default()) text += describe_activation(tuning.table, exported);
  reply.text = [text] { return text; };
  if (const auto path = options.find("save_machine"))
    write_or_rescue(path->text(), machine_to_text(tuning.machine));
  machine.finish();
  reply.take_notes(tuning);
  return reply;
}

}  // namespace

Command tune_command() {
  using enum Flag::Type;
  return {"tune",
          "Find faster algorithms for a program or a cluster, and prove the gain",
          {"collcast tune --launcher \"mpirun -np 6\" -o plan.json -- pw.x -in silicon.in",
           "collcast tune --launcher \"mpirun -np 8\" --ranks 4,6,8 --budget 120 -o rules.conf"},
          launch_flags() +
              Flags{{"budget", number,
                     "Seconds for the whole job (default: 120; with a program 280, or 120 and 12 "
                     "of its runs if that is more)"},
                    {"runs", integer,
                     "Run the program at most so often; 1 is enough for a plan (default: as often "
                     "as a proof needs)"},
                    {"profile", input, "Tune the calls in this profile, each by its time"},
                    {"save_machine", output, "Also write the fitted machine to this file"},
                    {"save_profile", output, "Also write the program's profile to this file"}} +
              table_flags() + topology_flags() +
              Flags{program_argument(Flag::Use::optional_argument)},
          run_tune};
}

}  // namespace collcast::cli
