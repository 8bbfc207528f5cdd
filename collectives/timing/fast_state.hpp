#pragma once

#include "collectives/timing/pricer.hpp"

namespace collcast {

/// The clocks that the fast paths carry from phase to phase.
struct FastState {
  FastState(const Physics& physics, Model model, const Schedule& whole, const Effort& limits)
      : schedule(whole),
        effort(limits),
        pricer(physics, model, whole, limits.sensitivities ? Tape::Mode::shared : Tape::Mode::off),
        clocks(1, pricer.entering()) {}

  /// Repeats the clocks until there are `period` of them, a multiple of their number.
  void widen(std::size_t period) {
    const std::size_t known = clocks.size();
    clocks.reserve(period);
    for (std::size_t index = known; index < period; ++index)
      clocks.push_back(clocks[index - known]);
  }
  void widen_to_all() { widen(static_cast<std::size_t>(schedule.endpoints())); }

  /// Whether the endpoints may each have clocks of their own.
  [[nodiscard]] bool may_widen_to_all() const {
    return schedule.endpoints() <= effort.swept && !(is_strict && pricer.holds_receivers());
  }

  /// Whether a phase can take each of the endpoints for all the others like it.
  [[nodiscard]] bool covers_everyone(const Phase& phase) const {
    return !phase.map.rank_of && phase.members() == schedule.endpoints();
  }

  /// Gives `count` transfers that run at the same time their share of the resources.
  /// `transfer(i)` yields sender, receiver and a pointer to the passage.
  template <typename Source>
  void crowd(std::size_t count, const Source& transfer, int alongside, bool senders_side = false) {
    const Topology& topology = pricer.topology();
    if (!topology.has_sharing()) return;
    for (std::size_t index = 0; index < count; ++index) {
      const auto [from, to, passage] = transfer(index);
      topology.route(from, to, senders_side, uses);
      crowding.add(uses, passage->price->work_us());
    }
    for (std::size_t index = 0; index < count; ++index) {
      const auto [from, to, passage] = transfer(index);
      topology.route(from, to, senders_side, uses);
      for (const Use& use : uses) passage->suffer(use.resource, alongside * crowding.load_us(use));
    }
    crowding.clear();
  }

  const Schedule& schedule;
  Effort effort;
  Pricer pricer;
  /// Endpoint e has the clocks at e modulo their number.
  std::vector<Endpoint> clocks;
  /// Cleared by any shortcut that may be more than 1% from the reference.
  bool faithful = true;
  /// Whether to give up at once if the result cannot be faithful.
  bool is_strict = false;
  Crowding crowding;
  std::vector<Use> uses;
};

/// False if the phase is too costly.
bool advance_steps(FastState& state, const Phase& phase, const Steps& rule);
void advance_tree(FastState& state, const Phase& phase, const Tree& rule);

/// Takes the first `period` members of a ring, whose clocks are `clocks_of(member)`, to its end in
/// O(period).
void advance_ring(FastState& state, const Phase& phase, const Steps& rule, Rank period,
                  const std::function<Endpoint&(Rank group, Rank member)>& clocks_of);

/// The rest of the schedule from `phase` on, if that is one tree among like ranks, or one up and
/// one back down. It is priced once for each class of subtree.
std::optional<Timing> finish_by_subtrees(FastState& state, const Phase& phase);

}  // namespace collcast
