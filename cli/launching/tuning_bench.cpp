#include "cli/launching/tuning_bench.hpp"

#include <fmt/format.h>

#include <deque>
#include <set>

#include "advice/tuning/program_trial.hpp"
#include "advice/tuning/sites.hpp"
#include "cli/options/table_options.hpp"
#include "cli/output/progress_line.hpp"
#include "collectives/tables/plan_file.hpp"
#include "fit/fit.hpp"
#include "models/atomic_file.hpp"
#include "models/files/text_file.hpp"
#include "models/scratch_file.hpp"
#include "models/statistics.hpp"

namespace collcast::cli {
namespace {

std::vector<std::string> case_arguments(const std::vector<TrialCall>& calls) {
  std::vector<std::string> arguments = {"--no-point-to-point"};
  for (const TrialCall& call : calls) {
    arguments.emplace_back("--case");
    arguments.push_back(
        fmt::format("{},{},{},{},{},{}{}", name_of(call.collective), call.choice.algorithm,
                    call.ranks, call.bytes, call.choice.segment_bytes,
                    call.choice.fanout ? std::to_string(*call.choice.fanout) : "",
                    call.ranks_per_node > 0 ? fmt::format(",{}", call.ranks_per_node) : ""));
  }
  return arguments;
}

/// Whether a launch has finished, with enough timed for a fit.
bool is_complete(const MeasurementSet& probed) {
  std::set<Bytes> sizes;
  for (const Measurement& row : probed.measurements) {
    if (row.is(Collective::pingpong)) sizes.insert(row.bytes);
  }
  return !probed.provenance.empty() && sizes.size() >= least_fitted_sizes;
}

}  // namespace

class TuningBench::LoadedTable {
 public:
  LoadedTable() = default;
  LoadedTable(const ExportedTable& table, const std::string& path, const Library& library,
              const std::string& launcher)
      : settings_{table.environment,
                  implementation_of(library).forwarding_arguments(launcher, table.environment)} {
    if (!table.obstacle.empty()) throw Error(table.obstacle);
    files_.emplace_back(path);
    for (const auto& companion : table.companions) files_.emplace_back(companion.first);
    write_table_files(table, path);
  }

  [[nodiscard]] const Settings& settings() const { return settings_; }

 private:
  Settings settings_;
  std::deque<ScratchFile> files_;
};

TuningBench::TuningBench(const Field& options, const std::string& output)
    : launcher_(options), journal_(output + ".journal", launcher_.launcher()) {
  // A plan that is in use already would make the untouched launches another thing.
  unsetenv(plan_variable);  // NOLINT(concurrency-mt-unsafe): no other thread reads the environment.
  options.read_number("budget", given_budget_s_, 1);
  options.read_count("runs", runs_left_);
  if (options.find("program")) application_.emplace(options, true);
  if (journal_.resumed() > 0)
    progress(fmt::format("resuming with {} measurements from an earlier run", journal_.resumed()));
}

double TuningBench::seconds_left() const {
  constexpr double usual_s = 120;
  // With a program: within five minutes, if that leaves time for a dozen of its runs.
  constexpr double with_program_s = 280;
  constexpr double runs = 12;
  const double budget_s = given_budget_s_.value_or(
      application_ ? std::max(with_program_s, usual_s + runs * program_s_) : usual_s);
  return budget_s -
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void TuningBench::progress(const std::string& news) const {
  print_news(fmt::format("tune: {:.0f} s left: {}", std::max(0.0, seconds_left()), news));
}

Application::Output TuningBench::keep_last_output() {
  --runs_left_;
  last_output_.clear();
  return [this](std::string_view text) {
    constexpr std::size_t most_kept = 2000;
    last_output_ += text;
    last_output_.erase(0, last_output_.size() - std::min(last_output_.size(), most_kept));
  };
}

void TuningBench::take_first_run(const Ending& ending, bool has_succeeded) {
  program_s_ = ending.seconds;
  if (has_succeeded && ending.is_success()) return;
  for (const std::string_view line : lines_of(last_output_)) print_news(printable(line));
  throw Error(application_.value().explain(ending));
}

Application::Profiled TuningBench::profile_program() {
  progress("profiling " + printable(application_.value().name()));
  Application::Profiled run = application_.value().profile(true, keep_last_output());
  take_first_run(run.ending, run.profile.has_value());
  has_profiler_ = true;
  return run;
}

void TuningBench::warm_up_program() {
  progress("running " + printable(application_.value().name()));
  take_first_run(application_.value().run({}, std::nullopt, keep_last_output()), true);
}

double TuningBench::program_timeout_s() const {
  // A rule that makes it this slow, or hangs it, has lost already.
  return launcher_.timeout_s().value_or(60 + 3 * program_s_);
}

std::optional<double> TuningBench::run_program(const SelectionTable* table) {
  const Ending ending =
      application_.value().run(load(table).settings(), program_timeout_s(), keep_last_output());
  if (ending.is_success()) return ending.seconds;
  if (table == nullptr) take_first_run(ending, false);
  return std::nullopt;
}

MeasurementSet TuningBench::probe() {
  progress("probing the machine");
  // A program's calls are timed themselves, so it needs less of the model.
  const double share = application_ ? 0.06 : 0.2;
  constexpr double longest_s = 40;
  double budget_s = std::min(longest_s, share * seconds_left());
  // On busy cores each message waits for the scheduler, and a launch may time next to nothing.
  for (bool is_first = true; !is_complete(journal_.saved("probe")); is_first = false) {
    if (!is_first) {
      if (seconds_left() <= 0)
        throw Error(
            "the budget ended before the probe had timed enough messages; raise --budget, and "
            "give each rank a core that nothing else uses");
      progress("too few messages were timed; probing for longer");
      budget_s = std::min(2 * budget_s, seconds_left());
    }
    launch({{"--quick"}, budget_s, {}, [&](const MeasurementSet& part) {
              journal_.save("probe", part);
            }});
  }
  return journal_.saved("probe");
}

MeasurementSet TuningBench::time_forced(const std::vector<TrialCall>& calls, double budget_s) {
  const std::string stage =
      ++forced_rounds_ == 1 ? "forced" : fmt::format("forced-{}", forced_rounds_);
  const bool takes_one_choice =
      implementation_of(library_).forcing() == Implementation::Forcing::per_launch;
  std::map<Choice, std::vector<TrialCall>> launches;
  std::size_t left = 0;
  for (const TrialCall& call : calls) {
    if (row_for(journal_.saved(stage), call) != nullptr) continue;
    launches[takes_one_choice ? call.choice : Choice{}].push_back(call);
    ++left;
  }
  const double left_after_s = seconds_left() - budget_s;
  for (const auto& [choice, alike] : launches) {
    const double share = static_cast<double>(alike.size()) / static_cast<double>(left);
    left -= alike.size();
    launch({case_arguments(alike),
            share * (seconds_left() - left_after_s),
            {},
            [&](const MeasurementSet& part) { journal_.save(stage, part); }});
  }
  return journal_.saved(stage);
}

MeasurementSet TuningBench::launch(ProbeLauncher::Launch launch) {
  constexpr double least_s = 0.2;
  const double overrun_s = overruns_s_.empty() ? 0 : median(overruns_s_);
  launch.budget_s = std::max({least_s, launch.budget_s / 2, launch.budget_s - overrun_s});
  // Another order each time, so that no call is always the first or the one left out.
  launch.arguments.insert(launch.arguments.end(),
                          {"--seed", std::to_string(1 + overruns_s_.size() / 2)});
  const double before_s = seconds_left();
  MeasurementSet measured = launcher_.run(launch);
  overruns_s_.push_back(std::max(0.0, before_s - seconds_left() - launch.budget_s));
  return measured;
}

TuningBench::LoadedTable TuningBench::load(const SelectionTable* table) const {
  if (table == nullptr) return {};
  return {export_table(*table, format_, exporting_), exporting_.path, library_,
          launcher_.command()[0]};
}

Bench TuningBench::bench(const Library& library, TableFormat format, ExportOptions exporting) {
  library_ = library;
  format_ = format;
  exporting_ = std::move(exporting);
  exporting_.path += ".trial";
  Bench result{
      [this](const std::vector<TrialCall>& calls, double budget_s) {
        return time_forced(calls, budget_s);
      },
      [this](const std::vector<TrialCall>& calls, const SelectionTable* table, double budget_s) {
        const LoadedTable loaded = load(table);
        return launch({.arguments = case_arguments(calls),
                       .budget_s = budget_s,
                       .settings = loaded.settings()});
      },
      [this] { return seconds_left(); }, [this](const std::string& news) { progress(news); }};
  result.program_s = program_s_;
  result.table_disturbs_all = !exporting_.outranked_by.empty();
  result.runs_left = [this] { return runs_left_; };
  if (application_ && runs_left_ >= runs_of_a_proof)
    result.run_program = [this](const SelectionTable* table) { return run_program(table); };
  if (has_profiler_) {
    result.profile_program = [this](const SelectionTable& table) {
      return application_.value()
          .profile(true, keep_last_output(), load(&table).settings(), program_timeout_s())
          .profile;
    };
  }
  return result;
}

Application::Steered TuningBench::run_under(const Plan& plan, Application::Report report,
                                            std::ostream* output) {
  const ScratchFile file(exporting_.path);
  write_whole_file(file.path(), export_plan(plan, exporting_).text);
  const Application::Output keep = keep_last_output();
  return application_.value().run_under(
      file.path(), report, program_s_ > 0 ? std::optional(program_timeout_s()) : std::nullopt,
      [&](std::string_view text) {
        output == nullptr ? keep(text) : void(*output << text << std::flush);
      });
}

PlanBench TuningBench::plan_bench(ExportOptions exporting, std::ostream* output) {
  PlanBench result{bench({}, TableFormat::plan, std::move(exporting))};
  result.try_plan = [this, output](const Plan& plan) {
    auto [ending, outcomes] = run_under(plan, Application::Report::returned, output);
    const bool is_first = program_s_ == 0;
    // Only an untouched run can tell whose fault a failure is.
    if (is_first && !ending.is_success() && runs_left_ > 0) {
      warm_up_program();
    } else if (is_first || (ending.is_success() && !outcomes)) {
      take_first_run(ending, outcomes.has_value());
    }
    return ending.is_success() ? std::move(outcomes) : std::nullopt;
  };
  result.run_under = [this](const Plan* plan) {
    if (plan == nullptr) return run_program(nullptr);
    const Ending ending = run_under(*plan, Application::Report::none, nullptr).ending;
    return ending.is_success() ? std::optional(ending.seconds) : std::nullopt;
  };
  return result;
}

}  // namespace collcast::cli
