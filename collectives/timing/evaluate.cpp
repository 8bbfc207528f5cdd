#include "collectives/schedule/programs.hpp"
#include "collectives/timing/fast_state.hpp"
#include "collectives/timing/miniature/miniature.hpp"

namespace collcast {
namespace {

bool advance_copy(FastState& state, const Phase& phase, const LocalCopy& rule) {
  const Cost cost = state.pricer.local(TermKind::copy, rule.count);
  const auto charge = [&](Endpoint& clocks) {
    clocks.cpu = state.pricer.tape().after(clocks.cpu, cost, static_cast<double>(rule.pieces));
    state.pricer.touch(0, clocks.cpu, rule.into_scratch ? rule.count : 0, rule.count);
  };
  if (state.covers_everyone(phase)) {
    std::ranges::for_each(state.clocks, charge);
  } else if (cost.us > 0 || rule.into_scratch) {
    if (!state.may_widen_to_all()) return false;
    state.widen_to_all();
    for (Rank group = 0; group < phase.map.groups; ++group) {
      for (Rank member = 0; member < rule.members; ++member)
        charge(state.clocks[phase.map(group, member)]);
    }
  }
  return true;
}

bool advance_phase(FastState& state, const Phase& phase) {
  if (const auto* const steps = std::get_if<Steps>(&phase.rule))
    return advance_steps(state, phase, *steps);
  if (const auto* const tree = std::get_if<Tree>(&phase.rule)) {
    const bool is_shared = state.is_strict && state.pricer.topology().has_sharing();
    if (tree->shape.members > 1 && (is_shared || !state.may_widen_to_all())) return false;
    advance_tree(state, phase, *tree);
    return true;
  }
  const auto* const copy = std::get_if<LocalCopy>(&phase.rule);
  return copy != nullptr && advance_copy(state, phase, *copy);
}

Timing summarise(FastState& state) {
  std::vector<Clock> finishes;
  const auto ranks =
      std::min(state.clocks.size(), static_cast<std::size_t>(state.schedule.problem.ranks()));
  finishes.reserve(ranks);
  Clock slowest;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    finishes.push_back(state.clocks[rank].cpu);
    slowest = later(slowest, finishes.back());
  }
  // GPU calls are timed back to back, so every rank's time is that of the slowest.
  if (state.schedule.channels) finishes = {slowest};
  return state.pricer.tape().summarise(slowest, finishes);
}

/// The fast paths take a receiver's time when it waits, not when the message arrives. That is the
/// same where all ranks act alike with one partner at a time. Subtrees follow the rule themselves.
bool suits_held_receivers(const FastState& state) {
  return state.clocks.size() == 1 &&
         std::ranges::none_of(state.schedule.phases, [](const Phase& phase) {
           const auto* const steps = std::get_if<Steps>(&phase.rule);
           return steps != nullptr && steps->lanes;
         });
}

std::optional<Timing> sweep(const Physics& physics, Model model, const Schedule& schedule,
                            const Effort& effort, bool is_strict) {
  FastState state(physics, model, schedule, effort);
  state.is_strict = is_strict;
  std::optional<Timing> timing;
  for (const Phase& phase : schedule.phases) {
    state.pricer.tape().forget_unused([&](const std::function<void(Clock&)>& visit) {
      for (Endpoint& clocks : state.clocks) {
        for (Clock* const clock : {&clocks.cpu, &clocks.send_free, &clocks.receive_free})
          visit(*clock);
      }
    });
    timing = finish_by_subtrees(state, phase);
    if (!timing && !advance_phase(state, phase)) return std::nullopt;
    if (is_strict && !state.faithful) return std::nullopt;
    if (timing) break;
  }
  if (physics.holds_receivers(model) && !suits_held_receivers(state)) state.faithful = false;
  if (!timing) timing = summarise(state);
  timing->method = state.faithful ? Method::fast : Method::estimate;
  // Counting the transfers of each step can be far out where they overlap unevenly.
  timing->error_bound = state.faithful ? 0.01 : 1;
  return timing;
}

}  // namespace

std::optional<Timing> evaluate_fast(const Physics& physics, Model model, const Schedule& schedule,
                                    const Effort& effort) {
  return sweep(physics, model, schedule, effort, false);
}

std::optional<Timing> evaluate(const Physics& physics, Model model, const Schedule& schedule,
                               const Effort& effort) {
  // A miniature has at least about so many messages. With less effort a sweep screens, unbounded.
  constexpr double smallest_miniature = 1 << 12;
  const bool screens = effort.simulated < smallest_miniature;
  // Beyond a few times its messages, a sweep takes longer than a miniature.
  Effort limits = effort;
  if (!screens) limits.swept = std::min(effort.swept, 2 * effort.simulated);
  std::optional<Timing> swept = sweep(physics, model, schedule, limits, !screens);
  if (swept && swept->method == Method::fast) return swept;
  if (schedule.message_count() <= std::min(effort.simulated, max_listed_messages))
    return simulate(physics, model, schedule);
  if (swept && screens) return swept;
  return simulate_in_miniature(physics, model, schedule,
                               std::max(effort.simulated, smallest_miniature));
}

}  // namespace collcast
