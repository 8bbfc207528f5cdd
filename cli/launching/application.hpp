#pragma once

#include "cli/launching/child_process.hpp"
#include "cli/launching/launch.hpp"
#include "collectives/plan/outcomes.hpp"
#include "models/profile.hpp"

namespace collcast::cli {

Flag program_argument(Flag::Use use);

/// For a command that launches only the user's program, once.
Flags program_launch_flags();

/// The user's own MPI program, under the user's launcher.
class Application {
 public:
  /// It reads our standard input. With `runs_again`, each run does so from the start.
  Application(const Field& options, bool runs_again);

  struct Profiled {
    Ending ending;
    std::optional<Profile> profile;  ///< Nothing if no rank left a record of any call.
    std::string csv;
    std::string trace_fault;  ///< Why no trace was written, if one was asked for.
  };
  using Output = std::function<void(std::string_view)>;

  /// Runs it under the profiler, whose file passes through the folder of `-o`.
  [[nodiscard]] Profiled profile(bool measures_waits, const Output& on_output,
                                 const Settings& settings = {},
                                 std::optional<double> timeout_s = std::nullopt) const;

  /// Runs it as it is. Here and above, the time is limited by `timeout_s` or else by `--timeout`.
  [[nodiscard]] Ending run(const Settings& settings, std::optional<double> timeout_s,
                           const Output& on_output) const;

  /// Runs it under the plan in the file `plan_path`, which every node must see.
  struct Steered {
    Ending ending;
    std::optional<std::vector<CallOutcomes>>
        outcomes;  ///< Nothing unless they were asked for, and came.
  };
  enum class Report : std::uint8_t { none, printed, returned };
  [[nodiscard]] Steered run_under(const std::string& plan_path, Report report,
                                  std::optional<double> timeout_s, const Output& on_output) const;
  [[nodiscard]] std::string profiler_path() const;

  /// What went wrong in a run that ended so, or else why our library left no record of it.
  [[nodiscard]] std::string explain(const Ending& ending) const;
  [[nodiscard]] const std::string& name() const { return program_[0]; }

 private:
  [[nodiscard]] Ending launch(const std::vector<std::string>& words, const Settings& settings,
                              std::optional<double> timeout_s, const Output& on_output) const;
  /// The program's words, behind those that preload our library and set `variables`.
  [[nodiscard]] std::vector<std::string> preloaded(const Environment& variables) const;

  ProbeLauncher launcher_;
  std::vector<std::string> program_;
  std::string scratch_path_;
  std::string trace_path_;  ///< Empty: no trace.
  bool runs_again_;
  std::optional<std::int64_t> input_start_;  ///< If our standard input is a file.
  std::unique_ptr<InputRelay> relay_;        ///< If the program cannot read that itself.
};

}  // namespace collcast::cli
