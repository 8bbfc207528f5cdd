#pragma once

#include <map>
#include <memory>

#include "collectives/plan/outcomes.hpp"
#include "collectives/schedule/actions.hpp"
#include "probes/profiler/steering/race.hpp"
#include "probes/profiler/steering/roll_call.hpp"

namespace collcast::profiler {

/// What a plan keeps for one of the program's communicators. MPI lets only one thread at a time
/// make a collective call on it, so nothing here needs a lock.
class Team {
 public:
  Team(const Agreement& agreed, Word communicator);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// Those that may apply, in the plan's order.
  [[nodiscard]] const std::vector<const PlanRule*>& rules_for(PlannedCall call) const {
    return rules_[index_of(call)];
  }
  static constexpr std::size_t kinds_of_call = 3 * all_collectives.size();
  static constexpr std::size_t index_of(PlannedCall call) {
    return 3 * static_cast<std::size_t>(call.collective) + static_cast<std::size_t>(call.form);
  }

  /// The first time, this is a collective call in which the ranks give each other a tag and say
  /// whether they have come by a GPU. Returns why they cannot be served, if so.
  std::optional<PassedOn> agree(const Channel& channel, Word communicator);

  /// A choice, the call's elements and their width, its root, and whatever else shapes the actions.
  using ActionsKey = std::tuple<const Choice*, Elements, Bytes, Rank, int>;
  using Prepared = std::variant<Actions, PassedOn>;
  /// Null unless it was kept.
  [[nodiscard]] std::shared_ptr<const Prepared> recall(const ActionsKey& key) const;
  /// All teams together keep only so much.
  void keep(const ActionsKey& key, const std::shared_ptr<const Prepared>& prepared);

  Rank rank;
  Rank ranks;
  /// Null if its members are not all of one group and job, or if nothing needs to know their
  /// places.
  std::unique_ptr<const Seating> seating;
  std::vector<int> world_ranks;
  std::vector<int> tags;  ///< Each member's, for what it receives.
  std::map<std::pair<const PlanRule*, Bytes>, Race> races;

 private:
  void forget_actions();

  std::array<std::vector<const PlanRule*>, kinds_of_call> rules_;
  std::optional<int> own_tag_;
  std::optional<PassedOn> obstacle_;
  std::map<ActionsKey, std::shared_ptr<const Prepared>> kept_;
  Bytes kept_bytes_ = 0;
};

}  // namespace collcast::profiler
