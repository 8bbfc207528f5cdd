#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "models/priors.hpp"
#include "models/vocabulary.hpp"

// The timings that a machine's forecasts are held to, with what the physics missed in each.
// docs/trust.md describes the statistical model.
namespace collcast {

struct Anchor {
  Bytes bytes = 0;
  double time_us = 0;
  double log_ratio = 0;  ///< ln(measured / physics)
  std::string runs;      ///< The schedule that the physics priced.
};

/// One launch's layout.
struct AnchoredJob {
  Rank ranks = 2;
  Rank ranks_per_node = 1;
  Placement placement = Placement::block;
  double scale = 1;  ///< Of what belongs to this job alone; large if it was disturbed.
};

/// What sets apart timings of one algorithm in one job, besides their size.
struct CallDetails {
  Statistic statistic = Statistic::max;
  Op op = Op::sum;
  std::optional<Datatype> datatype;
  Rank root = 0;

  auto operator<=>(const CallDetails&) const = default;
};

struct AnchoredCurve {
  std::size_t job = 0;
  CallDetails details;
  std::vector<Anchor> timings;  ///< Ascending in size.
};

/// What is taken to run where the library does not say. From `from_bytes` up, this schedule is the
/// one that the timings resemble most. Where libraries choose by the bytes of all ranks together,
/// `from_bytes` is that total.
struct StandIn {
  Bytes from_bytes = 0;
  std::string algorithm;
  std::optional<int> fanout;
};

/// One thing that the library was asked to run.
struct AnchoredChoice {
  std::string algorithm;
  Bytes segment_bytes = 0;
  std::optional<int> fanout;
  std::string protocol;
  double scale = 1;  ///< Of what belongs to this choice alone; large if the physics suits it badly.
  std::vector<StandIn> stand_ins;  ///< Empty where we know what runs.
  /// The stand-ins are usual defaults that also explain the times, so they are believed to be what
  /// runs. Otherwise they lend only their growth.
  bool is_identified = false;
  std::vector<AnchoredCurve> curves;  ///< Empty only from a version 1 file, which kept no timings.

  [[nodiscard]] bool only_resembles() const { return !stand_ins.empty() && !is_identified; }
};

/// A number for each of `residual_parts`.
using PartValues = std::array<double, residual_parts.size()>;

struct AnchoredCollective {
  Collective collective = Collective::allreduce;
  PartValues deviations{};
  std::vector<AnchoredJob> jobs;
  std::vector<AnchoredChoice> choices;
};

class Anchors {
 public:
  std::vector<AnchoredCollective> collectives;

  /// Null if the collective was not timed.
  [[nodiscard]] const AnchoredCollective* find(Collective collective) const {
    for (const AnchoredCollective& each : collectives) {
      if (each.collective == collective) return &each;
    }
    return nullptr;
  }
};

}  // namespace collcast
