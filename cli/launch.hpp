#pragma once

#include "cli/command.hpp"
#include "models/measurement.hpp"

namespace collcast::cli {

Flags launch_flags();

/// `more`, and what any launch needs.
std::map<std::string, std::string> launch_environment(std::map<std::string, std::string> more);

/// Starts collcast-probe under the user's launcher.
class ProbeLauncher {
 public:
  explicit ProbeLauncher(const Field& options, const std::string& usual = "mpirun -np 2");

  struct Launch {
    std::vector<std::string> arguments;
    double budget_s = 0;
    std::map<std::string, std::string> environment;
    /// Gets each part of the results as it comes.
    std::function<void(const MeasurementSet&)> on_results;
  };

  /// Returns all that the probe measured. Throws if it fails, dies or takes far longer than its
  /// budget.
  [[nodiscard]] MeasurementSet run(const Launch& launch) const;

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
