#include <numeric>

#include "collectives/timing/fast_state.hpp"

namespace collcast {
namespace {

/// Sizes whose costs differ by less than this may be priced as the largest.
constexpr double size_tolerance = 0.005;
/// A shorter ring is swept: the critical-path formula can be a step or two out.
constexpr std::int64_t shortest_long_ring = 256;
/// Every message swept takes room on the tape, so beyond this many a sample stands for them all.
constexpr double most_swept_alike = 1 << 21;

/// Advances flat arrays of clocks one step at a time.
class StepSweep {
 public:
  /// With a `period`, that many members stand for all, and `clocks` holds just theirs.
  StepSweep(FastState& state, const Phase& phase, const Steps& rule, std::vector<Endpoint>& clocks,
            std::optional<Rank> period)
      : state_(state),
        pricer_(state.pricer),
        phase_(phase),
        rule_(rule),
        clocks_(clocks),
        period_(period) {}

  void run() {
    for (std::int64_t step = 0; step < rule_.steps; ++step) {
      transfers_.clear();
      const Rank lanes = rule_.lanes_in(step);
      for (Rank lane = 0; lane < lanes; ++lane) collect(step, lane);
      for (Transfer& transfer : transfers_) {
        transfer.moment =
            pricer_.depart(clocks_[transfer.sender], transfer.passage, transfer.moment);
      }
      if (pricer_.topology().has_sharing() && (lanes > 1 || !in_lockstep()))
        state_.faithful = false;
      for (const Transfer& transfer : transfers_) {
        if (!transfer.passage.price->rendezvous) continue;
        Clock& cpu = clocks_[transfer.sender].cpu;
        cpu = later(cpu, pricer_.released(transfer.passage, transfer.moment));
      }
      for (const Transfer& transfer : transfers_) {
        Endpoint& receiver = clocks_[transfer.receiver];
        pricer_.arrive(receiver, transfer.passage, transfer.moment);
        pricer_.touch(0, receiver.cpu, transfer.scratch, transfer.scratch);
      }
    }
  }

 private:
  struct Transfer {
    Passage passage;
    Clock moment;  ///< When its receive was posted and then, once it has left, when it started.
    Rank sender;   ///< Indices of clocks.
    Rank receiver;
    Elements scratch;
  };

  void collect(std::int64_t step, Rank lane) {
    const std::size_t first = transfers_.size();
    const bool shares = pricer_.topology().has_sharing();
    const Stride senders =
        period_ ? Stride{0, 1, *period_} : (rule_.senders ? rule_.senders(step, lane) : Stride{});
    const Elements common_count = period_ ? largest_count(step) : -1;
    const bool opens_call = step == 0 && state_.schedule.opens_with(phase_);
    ranks_.clear();
    for (Rank group = 0; group < (period_ ? 1 : phase_.map.groups); ++group) {
      for (Rank member = senders.first; member < std::min(senders.end, rule_.members);
           member += senders.stride) {
        const Move move = rule_.move(step, lane, member);
        if (move.to == nobody) continue;
        const Rank from = phase_.map(group, member);
        const Rank to = phase_.map(group, move.to);
        const Rank receiver = period_ ? move.to % *period_ : to;
        transfers_.push_back(
            {pricer_.passage(from, to, common_count < 0 ? move.sent.count : common_count,
                             move.duplex(opens_call), move.arrival),
             clocks_[receiver].cpu, period_ ? member : from, receiver,
             rule_.scratch_for(step, move)});
        if (shares) ranks_.emplace_back(from, to);
      }
    }
    const auto transfer = [&](std::size_t index) {
      return std::tuple(ranks_[index].first, ranks_[index].second,
                        &transfers_[first + index].passage);
    };
    state_.crowd(ranks_.size(), transfer, phase_.alongside, period_.has_value());
  }

  [[nodiscard]] Elements largest_count(std::int64_t step) const {
    return rule_.symmetry && rule_.symmetry->sizes ? rule_.symmetry->sizes(step).largest : -1;
  }

  /// Counting a step's transfers is exact only if they all start and end together.
  [[nodiscard]] bool in_lockstep() const {
    return transfers_.size() == clocks_.size() && phase_.alongside == 1 &&
           std::ranges::all_of(transfers_, [&first = transfers_.front()](const Transfer& other) {
             return other.moment.us == first.moment.us &&
                    other.passage.price == first.passage.price &&
                    other.passage.crowd == first.passage.crowd &&
                    other.passage.hops == first.passage.hops;
           });
  }

  FastState& state_;
  Pricer& pricer_;
  const Phase& phase_;
  const Steps& rule_;
  std::vector<Endpoint>& clocks_;
  std::optional<Rank> period_;
  std::vector<Transfer> transfers_;
  std::vector<std::pair<Rank, Rank>> ranks_;
};

/// Whether pricing every message of a step as its largest changes little, near and far.
bool sizes_are_alike(FastState& state, const Phase& phase, const Steps& rule,
                     const Symmetry& symmetry) {
  if (!symmetry.sizes) return true;
  double total_us = 0;
  double difference_us = 0;
  for (std::int64_t step = 0; step < (symmetry.ring ? 1 : rule.steps); ++step) {
    const SizeBounds sizes = symmetry.sizes(step);
    if (sizes.smallest == sizes.largest) continue;
    for (const Rank peer : {1, rule.members - 1}) {
      const auto price = [&](Elements count) {
        return state.pricer
            .passage(phase.map(0, 0), phase.map(0, peer), count, Duplex::two_way, Arrival::keep)
            .price;
      };
      const Price& small = *price(sizes.smallest);
      const Price& large = *price(sizes.largest);
      if (small.rendezvous != large.rendezvous) return false;
      total_us += large.transit.us + large.reduce.us;
      difference_us += std::max(std::abs(large.transit.us - small.transit.us),
                                std::abs(large.send_gap.us - small.send_gap.us)) +
                       std::abs(large.reduce.us - small.reduce.us);
    }
  }
  return difference_us <= size_tolerance * total_us;
}

bool is_power_of(Rank value, int radix) {
  while (value % radix == 0) value /= radix;
  return value == 1;
}

/// The fewest members that can stand for all without error, if fewer than all can.
std::optional<Rank> exact_period(const FastState& state, const Phase& phase,
                                 const Symmetry& symmetry) {
  if (!state.covers_everyone(phase)) return std::nullopt;
  std::int64_t period =
      std::lcm(std::lcm<std::int64_t>(state.pricer.topology().period(), symmetry.period),
               std::ssize(state.clocks));
  if (period >= phase.members() || phase.members() % period != 0) return std::nullopt;
  if (symmetry.radix > 0 && !is_power_of(static_cast<Rank>(period), symmetry.radix)) {
    const std::int64_t least = period;
    for (period = 1; period % least != 0 && period < phase.members();) period *= symmetry.radix;
    if (period >= phase.members()) return std::nullopt;
  }
  return static_cast<Rank>(period);
}

double work_per_member(const FastState& state, const Phase& phase, const Steps& rule) {
  const Schedule alone{.phases = {{rule}}};
  return alone.message_count() / phase.members() * state.pricer.topology().route_length();
}

/// For phases too large to sweep: everyone starts with the latest, and one node's worth stands for
/// all.
bool estimate_by_sample(FastState& state, const Phase& phase, const Steps& rule,
                        const Symmetry& symmetry) {
  const Rank wanted =
      std::lcm(std::min(state.pricer.topology().period(), rule.members), symmetry.period);
  Rank period = symmetry.radix == 0 ? std::min(wanted, rule.members) : 1;
  while (period < wanted && symmetry.radix > 0) period *= symmetry.radix;
  if (period * work_per_member(state, phase, rule) > state.effort.swept) return false;
  state.faithful = false;
  state.widen_to_all();
  const auto each_member = [&](const auto& visit) {
    for (Rank group = 0; group < phase.map.groups; ++group) {
      for (Rank member = 0; member < rule.members; ++member)
        visit(member, state.clocks[phase.map(group, member)]);
    }
  };
  Endpoint latest;
  each_member([&](Rank, const Endpoint& clocks) {
    if (clocks.cpu.us > latest.cpu.us) latest = clocks;
  });
  std::vector<Endpoint> sample(static_cast<std::size_t>(period), latest);
  StepSweep(state, phase, rule, sample, period).run();
  each_member([&](Rank member, Endpoint& clocks) { clocks = sample[member % period]; });
  return true;
}

}  // namespace

bool advance_steps(FastState& state, const Phase& phase, const Steps& rule) {
  if (rule.members == 0 || rule.steps == 0) return true;
  const double each = work_per_member(state, phase, rule);
  const double full_work = each * rule.members * phase.map.groups;
  if (rule.symmetry) {
    const Symmetry& symmetry = *rule.symmetry;
    const bool alike = sizes_are_alike(state, phase, rule, symmetry);
    const std::optional<Rank> period = exact_period(state, phase, symmetry);
    // Where a shortcut is in doubt, a full sweep is worth a little more than the reference would
    // be.
    const bool can_do_better = !alike && full_work <= 4 * state.effort.simulated;
    const bool is_long_ring =
        symmetry.ring &&
        (rule.steps >= shortest_long_ring || (!period && full_work > 4 * state.effort.simulated));
    if (is_long_ring && !can_do_better) {
      state.faithful = state.faithful && alike;
      state.widen(static_cast<std::size_t>(period.value_or(state.schedule.endpoints())));
      advance_ring(state, phase, rule, period.value_or(rule.members),
                   [&](Rank group, Rank member) -> Endpoint& {
                     return state.clocks[phase.map(group, member)];
                   });
      return true;
    }
    if (period && !can_do_better && *period * each <= state.effort.swept) {
      state.faithful = state.faithful && alike;
      state.widen(static_cast<std::size_t>(*period));
      StepSweep(state, phase, rule, state.clocks, period).run();
      return true;
    }
    if (full_work > std::min(state.effort.swept, most_swept_alike) &&
        estimate_by_sample(state, phase, rule, symmetry))
      return true;
  }
  if (full_work > std::max(state.effort.swept, 8.0 * state.schedule.endpoints())) return false;
  state.widen_to_all();
  StepSweep(state, phase, rule, state.clocks, std::nullopt).run();
  return true;
}

}  // namespace collcast
