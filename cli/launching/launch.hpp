#pragma once

#include <filesystem>

#include "cli/commands/command.hpp"
#include "collectives/libraries/implementation.hpp"
#include "models/measurement.hpp"

namespace collcast::cli {

Flags launch_flags();

/// A shared library of ours that was built or installed with `program`; nothing if it is not there.
std::optional<std::string> module_near(const std::filesystem::path& program,
                                       const std::string& file);

/// What one launch has that the user's own has not.
struct Settings {
  Environment environment;
  std::vector<std::string> forwarding;  ///< The launcher's arguments that pass it to all nodes.
};

/// `more`, and what any launch needs.
Environment launch_environment(Environment more);

/// Starts collcast-probe under the user's launcher.
class ProbeLauncher {
 public:
  explicit ProbeLauncher(const Field& options, const std::string& usual = "mpirun -np 2");

  struct Launch {
    std::vector<std::string> arguments;
    double budget_s = 0;
    Settings settings;
    /// Gets each part of the results as it comes.
    std::function<void(const MeasurementSet&)> on_results;
  };

  /// Returns all that the probe measured. Throws if it fails, dies or takes far longer than its
  /// budget.
  [[nodiscard]] MeasurementSet run(const Launch& launch) const;

  /// The library that the probe was built with. Asking takes no launch.
  [[nodiscard]] Library library() const;

  /// The launcher's words, which `words` follow.
  [[nodiscard]] std::vector<std::string> command_for(const std::vector<std::string>& words,
                                                     const Settings& settings) const;

  [[nodiscard]] std::string launcher() const { return join(command_, " "); }
  [[nodiscard]] const std::vector<std::string>& command() const { return command_; }
  [[nodiscard]] const std::string& probe() const { return probe_; }
  [[nodiscard]] std::optional<double> timeout_s() const { return timeout_s_; }

 private:
  std::vector<std::string> command_;
  std::string probe_;
  std::optional<double> timeout_s_;
};

}  // namespace collcast::cli
