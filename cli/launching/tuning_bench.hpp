#pragma once

#include <chrono>

#include "advice/planning/plan_search.hpp"
#include "cli/launching/application.hpp"
#include "cli/launching/journal.hpp"
#include "collectives/tables/rules_file.hpp"

namespace collcast::cli {

/// The real machine as `tune` reaches it: launches of the probe and of the user's program, against
/// one clock. What serves the fit is kept in a journal; what judges a rule is always timed afresh.
class TuningBench {
 public:
  TuningBench(const Field& options, const std::string& output);

  [[nodiscard]] const ProbeLauncher& launcher() const { return launcher_; }
  [[nodiscard]] const std::optional<Application>& application() const { return application_; }

  /// The program's first run, which also sets the budget unless that was given. Throws if it fails.
  Application::Profiled profile_program();
  /// The same without the profiler, for a program whose profile was given.
  void warm_up_program();

  /// Times messages until a fit is possible. Throws if the budget ends first.
  MeasurementSet probe();

  /// Tables are tried in `format`, from a file beside `exporting.path`. It refers to this object.
  Bench bench(const Library& library, TableFormat format, ExportOptions exporting);

  /// The same for plans. With `output`, the program's own output goes there.
  PlanBench plan_bench(ExportOptions exporting, std::ostream* output);

  /// Removes the journal, once the result is safe.
  void finish() { journal_.remove(); }

 private:
  [[nodiscard]] double seconds_left() const;
  void progress(const std::string& news) const;
  void take_first_run(const Ending& ending, bool has_succeeded);
  [[nodiscard]] Application::Output keep_last_output();
  [[nodiscard]] double program_timeout_s() const;
  std::optional<double> run_program(const SelectionTable* table);
  Application::Steered run_under(const Plan& plan, Application::Report report,
                                 std::ostream* output);
  MeasurementSet time_forced(const std::vector<TrialCall>& calls, double budget_s);
  MeasurementSet launch(ProbeLauncher::Launch launch);

  /// A table's files, for as long as this lives, and the settings that load them.
  class LoadedTable;
  [[nodiscard]] LoadedTable load(const SelectionTable* table) const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<double> given_budget_s_;
  double program_s_ = 0;
  int runs_left_ = std::numeric_limits<int>::max();
  std::vector<double> overruns_s_;  ///< How much longer each launch took than the probe was given.
  int forced_rounds_ = 0;
  std::string last_output_;
  ProbeLauncher launcher_;
  std::optional<Application> application_;
  Journal journal_;
  Library library_;
  TableFormat format_ = TableFormat::json;
  ExportOptions exporting_;
  bool has_profiler_ = false;
};

}  // namespace collcast::cli
