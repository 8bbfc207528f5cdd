#pragma once

#include <set>

#include "advice/diagnosis/causes.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/libraries/implementation.hpp"

namespace collcast::diagnosis {

/// How the log's other tables fare at the sizes of a stretch.
struct Company {
  bool has_slow_messages = false;
  bool has_sound_messages = false;
  std::set<Kind> slow_collectives;
  std::set<Kind> sound_collectives;

  [[nodiscard]] bool is_shared() const {
    return has_slow_messages ||
           (!slow_collectives.empty() && slow_collectives.size() >= sound_collectives.size());
  }
};

/// What is known of one slow stretch while its cause is sought.
struct Inquiry {
  const Stretch& stretch;
  const Scene& scene;
  Fault& fault;
  const Sample& worst;
  const Measurement& row;  ///< Of `worst`.
  const Objection& objection;
  Library library;
  const Implementation& implementation;
  Company company;
  std::string recognised;  ///< The algorithm whose forecast the times follow, if any.

  /// Settles the matter, and so returns true.
  bool name(Cause kind, std::string cause, std::string remedy, const Environment& environment = {});
  void add_evidence(const std::string& more);
  [[nodiscard]] std::string telling_run() const;
  /// Those of the variables that would change this job.
  [[nodiscard]] Environment acting(Environment environment) const;
  /// The library's algorithms at the size of `sample`; none if that cannot be known.
  [[nodiscard]] std::vector<Forecast> forecasts_at(const Sample& sample) const;
  /// What the log, or else the library's rules, say runs at that size.
  [[nodiscard]] std::optional<std::string> runs_at(const Sample& sample) const;
  [[nodiscard]] bool knows_picks() const;
  /// Bandwidth is missing between nodes, and nothing else.
  [[nodiscard]] bool lacks_bandwidth() const;
};

// Each `is_` test names the cause if it finds its evidence, and returns whether it did.

// In causes.cpp.
bool is_stated(Inquiry& at);
/// The buffers are on GPUs, and those of the reference were not.
bool is_gpu_buffers(Inquiry& at);

// In other_runs.cpp.
bool is_slow_node(Inquiry& at);

// In algorithm_causes.cpp.
bool is_rule(Inquiry& at);
bool is_fallback(Inquiry& at);
bool is_missing_offload(Inquiry& at);
bool is_forced(Inquiry& at);
/// The slow sizes are exactly those for which the library picks another algorithm.
bool is_poor_pick(Inquiry& at);
bool is_beaten_default(Inquiry& at);
/// The times follow the forecast of an algorithm that should not be running.
bool is_other_algorithm(Inquiry& at);
/// One collective is slow over a range of sizes, and sound beyond it.
bool is_window(Inquiry& at);
/// The algorithm is not the one expected. A forced one serves all sizes, and a rule some.
bool name_unseen_choice(Inquiry& at);

// In transport_causes.cpp.
bool is_slow_rank(Inquiry& at);
bool is_few_nics(Inquiry& at);
/// The job moved a threshold, or the probe found it elsewhere than before.
bool is_stated_threshold(Inquiry& at);
bool is_transport(Inquiry& at);
bool is_odd_job(Inquiry& at);
/// Every message takes a little longer, which fades among the long ones.
bool is_added_latency(Inquiry& at);
/// Single messages, or several collectives, are slow over the same range of sizes.
bool is_shared_threshold(Inquiry& at);
bool is_link(Inquiry& at);
/// A handshake adds the same time at every size, so its limit should rise. A protocol whose cost
/// grows with size should end sooner.
bool name_threshold(Inquiry& at);
/// Thresholds lie below a mebibyte, and the sizes beyond them are sound again.
bool could_be_threshold(const Inquiry& at);

}  // namespace collcast::diagnosis
