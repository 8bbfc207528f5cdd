#pragma once

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/choice.hpp"
#include "models/anchors.hpp"
#include "models/machine.hpp"

// From the name that a user gives to the schedule that the library would run.
namespace collcast {

/// The choices that were timed on a machine, which must outlive this.
class TimedChoices {
 public:
  explicit TimedChoices(const Machine& machine);

  /// The library that was timed, or Open MPI 4.1 if that is unknown.
  [[nodiscard]] const Library& library() const { return library_; }
  /// Null if the collective was not timed.
  [[nodiscard]] const AnchoredCollective* of(Collective collective) const;
  /// The timings of exactly this choice, if they are of the library that `problem` names.
  [[nodiscard]] const AnchoredChoice* of(const Problem& problem, const Choice& choice) const;
  /// Those that are not in the catalogue, and so are known by their timings alone.
  [[nodiscard]] std::vector<Choice> unscheduled(Collective collective) const;
  /// Those of them that are another's code for one of our algorithms, each with ours under a plan.
  [[nodiscard]] std::vector<std::pair<Choice, Choice>> twins(Collective collective) const;

  /// What a user's name means: an algorithm of the catalogue, with the problem's options, or an
  /// unscheduled one. Throws if it is neither.
  [[nodiscard]] Choice named(const Problem& problem, std::string_view algorithm) const;
  /// `Choice::resolved`, but an unscheduled one is left with no entry.
  [[nodiscard]] Choice resolved(const Problem& problem, const Choice& choice) const;
  /// Whose timings speak for `choice`. That is itself, unless it was not timed and its `schedule`
  /// falls back to a choice that was.
  [[nodiscard]] Choice speaking_for(const Problem& problem, const Choice& choice,
                                    const Schedule& schedule) const;

 private:
  const Anchors* anchors_;
  Library library_;
};

/// A schedule as it would run, and why if that is not what was asked for.
struct WhatRuns {
  Schedule schedule;
  std::string note;
  bool only_resembles = false;  ///< It is a stand-in that lends only its growth.
};

/// The nodes of a rack, if the job spans several.
std::optional<int> racks_for(const Physics& physics, const Layout& layout);

/// Adds to `build_schedule` what depends on the machine: the limits of its reducing switches, and
/// the stand-ins for what its library does not tell.
WhatRuns what_runs(const Physics& physics, const TimedChoices& timed, const Problem& problem,
                   const Choice& wanted);

/// The schedule of the stand-in that serves this call.
Schedule stand_in_schedule(Problem problem, const std::vector<StandIn>& stand_ins);

/// The name by which anchors know a schedule. `timed` is what the library was asked for, or null.
std::string schedule_label(const Schedule& schedule, const AnchoredChoice* timed);

}  // namespace collcast
