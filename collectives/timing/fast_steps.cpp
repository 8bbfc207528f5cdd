#include <cmath>
#include <numeric>
#include <utility>

#include "collectives/schedule/programs.hpp"
#include "collectives/timing/fast_state.hpp"

namespace collcast {
namespace {

/// Sizes whose costs differ by less than this may be priced as the largest.
constexpr double size_tolerance = 0.005;
/// A shorter ring is swept: the critical-path formula can be a step or two out.
constexpr std::int64_t shortest_long_ring = 256;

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
    for (std::int64_t step = 0; step < rule_.steps && (state_.faithful || !state_.is_strict);
         ++step) {
      const Endpoint before = clocks_.front();
      take_step(step, rule_.lanes_in(step));
      if (step > 0 && finish_steady_ring(before, rule_.steps - 1 - step)) return;
    }
  }

  /// For a rough time: a few steps and lanes, spread over all of them, stand for the rest.
  void run_a_few() {
    constexpr std::int64_t few = 12;
    state_.faithful = false;
    const auto slowest = [&] {
      return std::ranges::max(clocks_, {}, [](const Endpoint& each) { return each.cpu.us; }).cpu;
    };
    const std::int64_t steps = rule_.steps > 2 * few ? few : rule_.steps;
    const Clock start = slowest();
    for (std::int64_t pick = 0; pick < steps; ++pick) {
      const std::int64_t step = (2 * pick + 1) * rule_.steps / (2 * steps);
      take_step(step, std::min<Rank>(few, rule_.lanes_in(step)));
    }
    const Clock end = slowest();
    for (Endpoint& each : clocks_)
      each.cpu = pricer_.tape().extend(
          each.cpu, start, end,
          static_cast<double>(rule_.steps - steps) / static_cast<double>(steps));
  }

 private:
  /// With fewer `lanes` than the step has, each stands for its neighbours.
  void take_step(std::int64_t step, Rank lanes) {
    transfers_.clear();
    const std::int64_t all_lanes = rule_.lanes_in(step);
    for (Rank lane = 0; lane < lanes; ++lane)
      collect(step, static_cast<Rank>((2 * lane + 1) * all_lanes / (2 * lanes)),
              static_cast<double>(all_lanes) / lanes);
    for (Transfer& transfer : transfers_) {
      transfer.moment = pricer_.depart(clocks_[transfer.sender], transfer.passage, transfer.moment);
    }
    if (pricer_.topology().has_sharing() && (lanes > 1 || !in_lockstep())) state_.faithful = false;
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

  struct Transfer {
    Passage passage;
    Clock moment;  ///< When its receive was posted and then, once it has left, when it started.
    Rank sender;   ///< Indices of clocks.
    Rank receiver;
    Elements scratch;
  };

  /// Where one member stands for a whole ring, a step that moved all its clocks alike has left it
  /// as it was, only later. So will the `rest`.
  bool finish_steady_ring(const Endpoint& before, std::int64_t rest) {
    if (period_ != 1 || !rule_.symmetry.value_or(Symmetry{}).ring) return false;
    Endpoint& now = clocks_.front();
    const Clock end = now.cpu;
    const double pace_us = end.us - before.cpu.us;
    const auto keeps_pace = [&](double earlier_us, double later_us) {
      return std::abs(later_us - earlier_us - pace_us) <= 1e-9 * pace_us;
    };
    if (!keeps_pace(before.send_free.us, now.send_free.us) ||
        !keeps_pace(before.receive_free.us, now.receive_free.us))
      return false;
    const auto times = static_cast<double>(rest);
    for (Clock* const clock : {&now.cpu, &now.send_free, &now.receive_free})
      *clock = pricer_.tape().extend(*clock, before.cpu, end, times);
    now.idle_begin_us += times * (now.idle_begin_us - before.idle_begin_us);
    now.idle_end_us += times * (now.idle_end_us - before.idle_end_us);
    return true;
  }

  void collect(std::int64_t step, Rank lane, double times) {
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
        if (Passage& passage = transfers_.back().passage; times > 1)
          passage.price = pricer_.repeated(passage.price, times, false);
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
  // No exchange by digits has more steps, unless it repeats them.
  constexpr std::int64_t most_unlike_steps = 64;
  for (std::int64_t step = 0; step < (symmetry.ring ? 1 : std::min(rule.steps, most_unlike_steps));
       ++step) {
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

/// After a swap of long messages both partners are as late as the later one was. So where the last
/// steps of an exchange by bits are such swaps, members that differ only in those bits can start
/// with the clocks of the latest among them, and one of them can stand for all.
void merge_swapping_members(FastState& state, const Phase& phase, const Steps& rule) {
  if (rule.symmetry->radix != 2 || rule.lanes || state.clocks.size() < 2 ||
      std::ssize(state.clocks) != rule.members || !state.covers_everyone(phase) ||
      !state.pricer.topology().is_uniform() || &phase != &state.schedule.phases.back())
    return;
  Pricer& pricer = state.pricer;
  const Clock late =
      std::ranges::max(state.clocks, {}, [](const Endpoint& each) { return each.cpu.us; }).cpu;
  double end_us = late.us;
  double error_us = 0;
  std::size_t period = state.clocks.size();
  for (std::int64_t step = rule.steps - 1; step >= 0; --step) {
    const Move move = rule.move(step, 0, 0);
    if (std::cmp_not_equal(2 * move.to, period)) break;
    const Passage passage =
        pricer.passage(0, move.to, move.sent.count, move.duplex(false), move.arrival);
    // When one of the two partners finishes, by whether it is late and whether the other is.
    const auto finish_us = [&](const Clock& own, const Clock& partners) {
      Endpoint self{.cpu = own};
      Endpoint partner{.cpu = partners};
      const Clock sent = pricer.depart(self, passage, partners);
      self.cpu = later(self.cpu, pricer.released(passage, sent));
      pricer.arrive(self, passage, pricer.depart(partner, passage, own));
      return self.cpu.us;
    };
    const double step_us = std::max(finish_us(late, late) - late.us, passage.price->send_gap.us);
    end_us += step_us;
    error_us += late.us + step_us - std::min(finish_us(late, {}), finish_us({}, late));
    if (error_us > size_tolerance * end_us) break;
    period /= 2;
  }
  for (std::size_t member = period; member < state.clocks.size(); ++member) {
    Endpoint& kept = state.clocks[member & (period - 1)];
    if (state.clocks[member].cpu.us > kept.cpu.us) kept = state.clocks[member];
  }
  state.clocks.resize(period);
}

}  // namespace

bool advance_steps(FastState& state, const Phase& phase, const Steps& rule) {
  if (rule.members == 0 || rule.steps == 0) return true;
  const Topology& topology = state.pricer.topology();
  const double full_work = messages_of(phase) * topology.route_length();
  // Transfers that share resources are counted exactly only if a few members stand for all.
  const bool must_repeat = state.is_strict && topology.has_sharing();
  if (rule.symmetry) {
    const Symmetry& symmetry = *rule.symmetry;
    merge_swapping_members(state, phase, rule);
    const std::optional<Rank> period = exact_period(state, phase, symmetry);
    if (must_repeat && (!period || symmetry.ring || rule.lanes)) return false;
    const bool alike = sizes_are_alike(state, phase, rule, symmetry);
    // Where a shortcut is in doubt, a full sweep is worth a little more than the reference would
    // be.
    const bool can_do_better = !alike && full_work <= 4 * state.effort.simulated;
    const bool is_too_long = period && full_work / rule.members * *period > state.effort.swept;
    const bool is_long_ring =
        symmetry.ring && (rule.steps >= shortest_long_ring || (is_too_long && !state.is_strict) ||
                          (!period && full_work > 4 * state.effort.simulated));
    if (is_long_ring && !can_do_better) {
      if (!period && !state.may_widen_to_all()) return false;
      state.faithful = state.faithful && alike && (rule.steps >= shortest_long_ring || !period);
      state.widen(static_cast<std::size_t>(period.value_or(state.schedule.endpoints())));
      advance_ring(state, phase, rule, period.value_or(rule.members),
                   [&](Rank group, Rank member) -> Endpoint& {
                     return state.clocks[phase.map(group, member)];
                   });
      return true;
    }
    if (period && !can_do_better && (!is_too_long || !state.is_strict)) {
      state.faithful = state.faithful && alike;
      state.widen(static_cast<std::size_t>(*period));
      StepSweep sweep(state, phase, rule, state.clocks, period);
      is_too_long ? sweep.run_a_few() : sweep.run();
      return true;
    }
  }
  if (must_repeat || full_work > state.effort.swept || !state.may_widen_to_all()) return false;
  state.widen_to_all();
  StepSweep(state, phase, rule, state.clocks, std::nullopt).run();
  return true;
}

}  // namespace collcast
