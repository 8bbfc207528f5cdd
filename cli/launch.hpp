#pragma once

#include "cli/command.hpp"
#include "models/measurement.hpp"

namespace collcast::cli {

Flags launch_flags();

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

 private:
  std::vector<std::string> command_;
  std::string probe_;
  std::optional<double> timeout_s_;
};

}  // namespace collcast::cli
