#pragma once

#include <span>

#include "collectives/algorithms/choice.hpp"
#include "models/call.hpp"

// A plan says which of our algorithms serves which of a program's calls. The preloaded library
// carries it out, so this folder needs only the standard library.
namespace collcast {

/// One of the MPI functions that a plan can serve.
struct PlannedCall {
  enum class Form : std::uint8_t { blocking, nonblocking, uneven };

  Collective collective = Collective::allreduce;
  Form form = Form::blocking;

  auto operator<=>(const PlannedCall&) const = default;
  /// `allreduce`, `iallreduce` or `alltoallv`.
  [[nodiscard]] std::string name() const;
  /// The ranks of an Alltoallv do not know each other's sizes.
  [[nodiscard]] bool has_size() const {
    return collective != Collective::barrier &&
           *this != PlannedCall{Collective::alltoall, Form::uneven};
  }
};

const std::vector<PlannedCall>& plannable_calls();

/// Both ends are included.
template <typename Number, Number largest>
struct Interval {
  Number first = 0;
  Number last = largest;

  auto operator<=>(const Interval&) const = default;
  [[nodiscard]] bool holds(Number value) const { return first <= value && value <= last; }
};
using RankInterval = Interval<Rank, max_ranks>;
using ByteInterval = Interval<Bytes, max_bytes>;

struct PlanRule {
  PlannedCall call;
  RankInterval ranks;
  RankInterval ranks_per_node;  ///< On the communicator's fullest node.
  std::optional<Placement>
      placement;                ///< `cyclic` is any in which a node's ranks are not adjacent.
  ByteInterval bytes;           ///< One rank's vector or block. For an Allgatherv, the mean block.
  std::vector<Choice> choices;  ///< Resolved. Several are tried in turns.
  std::optional<double> gain;
  std::string evidence;

  [[nodiscard]] bool covers(PlannedCall other, const Layout& layout) const {
    return call == other && ranks.holds(layout.ranks) &&
           ranks_per_node.holds(layout.ranks_per_node) &&
           placement.value_or(layout.placement) == layout.placement;
  }
};

struct Plan {
  /// The jobs that it was made for. Any other is refused.
  RankInterval job_ranks;
  std::optional<Rank> job_nodes;
  std::string note;
  std::vector<PlanRule> rules;

  /// The first that applies; null if none does.
  [[nodiscard]] const PlanRule* rule_for(PlannedCall call, const Layout& layout, Bytes bytes) const;
  /// Nothing if it was made for such a job.
  [[nodiscard]] std::optional<std::string> objection_to_job(Rank ranks, Rank nodes) const;
};

constexpr int plan_version = 1;
constexpr const char* plan_format_name = "collcast-plan";
constexpr Bytes max_plan_bytes = 16 * mebibyte;

/// Throws an error that names the line and the cause.
Plan parse_plan(std::string_view text, const std::string& source);

/// A job is switched to a plan by naming its file in this variable, and the library in LD_PRELOAD.
constexpr const char* plan_variable = "COLLCAST_PLAN";

}  // namespace collcast
