#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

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

/// From `from_bytes` up, this schedule is the one that the timings resemble most. Where libraries
/// choose by the bytes of all ranks together, `from_bytes` is that total.
struct StandIn {
  Bytes from_bytes = 0;
  std::string algorithm;
};

/// One thing that the library was asked to run.
struct AnchoredChoice {
  std::string algorithm;
  Bytes segment_bytes = 0;
  std::optional<int> fanout;
  std::string protocol;
  double scale = 1;  ///< Of what belongs to this choice alone; large if the physics suits it badly.
  std::vector<StandIn> stand_ins;  ///< Empty unless it has no schedule, or ran something else.
  std::vector<AnchoredCurve> curves;
};

/// One independent part of ln(measured / physics).
struct ResidualPart {
  enum class Owner : std::uint8_t { collective, schedule, choice, stand_in };
  /// `carried` holds for similar jobs, `trend` grows with the ranks, `job` is one launch's, and
  /// `level` holds for any number of nodes.
  enum class Reach : std::uint8_t { carried, trend, job, level };
  enum class Shape : std::uint8_t { smooth, bending, rough, white };

  std::string_view name;
  Owner owner;
  Reach reach;
  Shape shape;
  double usual_deviation;  ///< The middle of its prior. The timings choose the value.
};

// Physics that was fitted to the same timings is usually about a tenth out, and jobs on other nodes
// differ by a little less. Each launch repeats itself within about 1%. A stand-in lends only its
// growth, so its level may be anything.
inline constexpr auto residual_parts = [] {
  using Owner = ResidualPart::Owner;
  using Reach = ResidualPart::Reach;
  using enum ResidualPart::Shape;
  return std::to_array<ResidualPart>({
      {"collective_level", Owner::collective, Reach::level, bending, 0.1},
      {"choice_level", Owner::choice, Reach::level, bending, 0.1},
      {"stand_in_level", Owner::stand_in, Reach::level, bending, 0.5},
      {"collective", Owner::collective, Reach::carried, smooth, 0.1},
      {"collective_cliffs", Owner::collective, Reach::carried, rough, 0.1},
      {"collective_trend", Owner::collective, Reach::trend, smooth, 0.02},
      {"schedule", Owner::schedule, Reach::carried, smooth, 0.1},
      {"schedule_cliffs", Owner::schedule, Reach::carried, rough, 0.1},
      {"choice", Owner::choice, Reach::carried, smooth, 0.1},
      {"choice_cliffs", Owner::choice, Reach::carried, rough, 0.1},
      {"choice_trend", Owner::choice, Reach::trend, smooth, 0.03},
      {"job", Owner::collective, Reach::job, smooth, 0.05},
      {"job_cliffs", Owner::collective, Reach::job, rough, 0.05},
      {"job_schedule", Owner::schedule, Reach::job, rough, 0.05},
      {"job_choice", Owner::choice, Reach::job, rough, 0.03},
      {"noise", Owner::collective, Reach::carried, white, 0.01},
  });
}();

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
