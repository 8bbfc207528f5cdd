#pragma once

#include <map>

#include "advice/selection/select.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/plan/outcomes.hpp"

// What each algorithm would gain a program's calls, by the forecast and by its times in the
// program.
namespace collcast {

/// All that the trial runs showed of like calls.
struct SeenCalls {
  ByteInterval bytes{max_bytes, 0};
  std::int64_t count = 0;  ///< In one run.
  std::map<Choice, std::vector<double>> log_times_us;
  bool needs_order = false;          ///< Some had an operation that does not commute.
  std::optional<PassedOn> obstacle;  ///< That kept some of them from any algorithm.

  [[nodiscard]] std::size_t times_of(const Choice& choice) const;
};

struct Prospect {
  Choice choice;
  Ratio gain;  ///< The default's time over its own.
  bool is_timed = false;
};

struct Prospects {
  std::vector<Prospect> all;  ///< The most promising first.
  double default_us = 0;

  /// Null unless one is all but sure to gain `least_gain`.
  [[nodiscard]] const Prospect* winner(double least_gain) const;
};

class Prospector {
 public:
  Prospector(const Machine& machine, const SelectOptions& selection)
      : forecaster_(machine), selection_(selection) {}

  /// The few choices that are worth a turn when nothing has been timed, and then the default.
  [[nodiscard]] std::vector<Choice> shortlist(PlannedCall call, const Layout& layout,
                                              Bytes bytes) const;
  [[nodiscard]] Prospects of(const LikeCalls& calls, const SeenCalls& seen) const;
  /// Whether the forecast has `choice` ahead of the default at another size.
  [[nodiscard]] bool is_ahead(const LikeCalls& calls, const Choice& choice, Bytes bytes) const;

 private:
  [[nodiscard]] Problem problem_of(PlannedCall call, const Layout& layout, Bytes bytes) const;
  /// With their rough times, the quickest first.
  [[nodiscard]] std::vector<std::pair<double, Choice>> ranked(PlannedCall call,
                                                              const Problem& problem) const;

  Forecaster forecaster_;
  const SelectOptions& selection_;
};

}  // namespace collcast
