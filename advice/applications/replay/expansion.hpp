#pragma once

#include <deque>

#include "advice/applications/replay/trace_index.hpp"
#include "collectives/algorithms/uneven.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "collectives/plan/planned_schedule.hpp"
#include "collectives/timing/run/instruction.hpp"

namespace collcast {

/// Where and how a trace is replayed.
struct ReplayConditions {
  const Forecaster& forecaster;
  const RankPlaces& places;
  Library library;
  std::function<Choice(const Problem&)> choose;  ///< For blocking collectives. Empty: the default.
  double unpriced_scale = 1;
  std::optional<UnevenAlgorithm> uneven;  ///< In place of the library's own.
  const Plan* plan = nullptr;             ///< It comes before `choose`.
};

/// The actors of one communicator.
struct Team {
  std::uint64_t name = 0;
  std::vector<Rank> actors;
  Layout layout;  ///< The nearest regular one, by which an algorithm is chosen.
  std::shared_ptr<const Seating> seating;  ///< Only under a plan.
};

/// Turns collectives into the messages that their library would send.
class Expander {
 public:
  /// A routine for each member of a team, and then for each switch that serves them.
  using Routines = std::vector<Launch>;

  explicit Expander(const ReplayConditions& conditions)
      : conditions_(conditions), next_switch_(conditions.places.layout.ranks) {}

  [[nodiscard]] Team team_of(std::uint64_t name, const std::vector<Rank>& ranks) const;
  /// For a collective whose ranks all give one size. Like calls share their routines.
  std::shared_ptr<const Routines> expand(const Team& team, const TraceEvent& event);
  /// For any other, one member's routine.
  [[nodiscard]] std::shared_ptr<const Routine> expand_uneven(const Team& team, Rank member,
                                                             const TraceEvent& event) const;

  /// The collectives of which some call has not run by the library's default.
  std::set<TracedCall> replaced;

 private:
  [[nodiscard]] Problem problem_of(const Team& team, const TraceEvent& event) const;
  /// Null where the call goes to the library's default.
  [[nodiscard]] const Choice* planned_for(const Team& team, PlannedCall call, Bytes bytes) const;
  /// What the timings of a collective taught holds inside a program too.
  [[nodiscard]] double correction_of(const Problem& problem, const Choice& choice) const;
  Routines routines_of(const Team& team, const TraceEvent& event);
  /// `actors` are those of the program's peers. All costs are multiplied by `scale`.
  [[nodiscard]] Routine routine_of(const Program& program, const Call& call, TracedCall name,
                                   const std::vector<Rank>& actors, double scale) const;

  const ReplayConditions& conditions_;
  std::map<std::array<std::int64_t, 7>, std::shared_ptr<const Routines>> known_;
  std::size_t known_instructions_ = 0;
  Rank next_switch_;
  std::deque<Price> switch_prices_;
};

}  // namespace collcast
