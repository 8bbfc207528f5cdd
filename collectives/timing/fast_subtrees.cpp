#include <bit>
#include <map>
#include <utility>

#include "collectives/timing/fast_state.hpp"

namespace collcast {
namespace {

/// The finish times of some ranks.
struct Finishes {
  Clock sum;
  Clock latest;

  void add(Tape& tape, const Clock& finish) {
    sum = tape.extend(sum, {}, finish);
    latest = later(latest, finish);
  }
  /// `others` are `count` ranks, whose times count from `origin`.
  void add(Tape& tape, const Finishes& others, const Clock& origin = {}, Rank count = 0) {
    sum = tape.extend(tape.extend(sum, {}, others.sum), {}, origin, count);
    latest = later(latest, tape.extend(origin, {}, others.latest));
  }
};

double busy_until_us(const Endpoint& clocks) {
  return later(clocks.cpu, later(clocks.send_free, clocks.receive_free)).us;
}

/// The phase's tree, if every rank takes part and its subtrees fall into classes.
const Tree* classed_tree(const FastState& state, const Phase& phase) {
  const Tree* const rule = std::get_if<Tree>(&phase.rule);
  if (rule == nullptr || rule->segment > 0 || phase.members() != state.schedule.endpoints())
    return nullptr;
  const TreeShape& shape = rule->shape;
  return (rule->upward && shape.subtree_size) ||
                 (rule->has_even_payloads && (shape.subtree_size || shape.subtree_kind))
             ? rule
             : nullptr;
}

std::int64_t class_of(const TreeShape& shape, Rank member) {
  return shape.subtree_size ? shape.subtree_size(member) : shape.subtree_kind(member);
}

/// Subtrees of one class behave alike until their top sends, so each class is priced once.
class UpwardClasses {
 public:
  struct Outcome {
    Endpoint top;
    Finishes below;
    double busy_below_us = 0;  ///< Until the last CPU or port under the top is free.
  };

  UpwardClasses(FastState& state, const Tree& rule)
      : state_(state), pricer_(state.pricer), rule_(rule) {}

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, which is logarithmic.
  const Outcome& outcome_of(Rank member) {
    const auto [place, is_new] =
        outcomes_.try_emplace(class_of(rule_.shape, member), Outcome{state_.clocks.front()});
    Outcome& outcome = place->second;
    if (!is_new) return outcome;
    Clock next_post = outcome.top.cpu;
    std::vector<Rank> children;
    rule_.shape.children(member, children);
    std::vector<Operand> held;
    Rank operand = 0;
    for (const Rank child : children) {
      const Outcome& below = outcome_of(child);
      Endpoint sender = below.top;
      const Range whole = rule_.payload(child);
      const Elements scratch = rule_.scratch_for(member == rule_.shape.top, operand++, whole, 0);
      const Passage passage =
          pricer_.passage(child, member, whole.count, Duplex::one_way, rule_.arrival);
      if (pricer_.holds_receivers() && !passage.price->ends_at_match) {
        const Clock start = pricer_.depart(sender, passage, {});
        held.push_back({passage, pricer_.first_byte(passage, start), whole.count, scratch});
      } else {
        if (pricer_.holds_receivers() && !arrives_in_turn()) state_.faithful = false;
        if (!held.empty()) take_as_they_come(held, outcome.top);
        const Clock released = pricer_.pass(
            sender, outcome.top, passage,
            rule_.posts_ahead ? std::exchange(next_post, outcome.top.cpu) : outcome.top.cpu);
        sender.cpu = later(sender.cpu, released);
        pricer_.touch(member, outcome.top.cpu, scratch, whole.count);
      }
      outcome.below.add(pricer_.tape(), below.below);
      outcome.below.add(pricer_.tape(), sender.cpu);
      outcome.busy_below_us =
          std::max({outcome.busy_below_us, below.busy_below_us, busy_until_us(sender)});
    }
    if (!held.empty()) take_as_they_come(held, outcome.top);
    return outcome;
  }

 private:
  struct Operand {
    Passage passage;
    Clock first_byte;
    Elements count = 0;
    Elements scratch = 0;
    bool is_in = false;
  };

  /// In a full binomial tree each message comes just when it is awaited.
  [[nodiscard]] bool arrives_in_turn() const {
    return state_.schedule.algorithm == "binomial" &&
           std::has_single_bit(static_cast<std::uint32_t>(state_.schedule.problem.ranks()));
  }

  /// The receiver rule: operands are reduced in their own order, but take the CPU as they arrive.
  /// How the two interleave changes nothing, unless a gap between arrivals leaves the CPU idle.
  void take_as_they_come(std::vector<Operand>& operands, Endpoint& top) {
    Tape& tape = pricer_.tape();
    std::vector<Operand*> by_arrival;
    by_arrival.reserve(operands.size());
    for (Operand& each : operands) by_arrival.push_back(&each);
    std::ranges::stable_sort(by_arrival, {},
                             [](const Operand* each) { return ticks(each->first_byte); });
    auto coming = by_arrival.begin();
    for (const Operand& awaited : operands) {
      while (!awaited.is_in) {
        Operand& next = **coming++;
        const Price& price = *next.passage.price;
        if (price.reduce.us > 0 && price.receive_gap.us > price.receive.us && !arrives_in_turn())
          state_.faithful = false;
        pricer_.hold(top, next.passage, later(next.first_byte, later(top.cpu, top.receive_free)));
        next.is_in = true;
      }
      pricer_.touch(0, top.cpu, awaited.scratch, awaited.count);
      if (awaited.passage.reduces) top.cpu = tape.after(top.cpu, awaited.passage.price->reduce);
    }
    operands.clear();
  }

  FastState& state_;
  Pricer& pricer_;
  const Tree& rule_;
  std::map<std::int64_t, Outcome> outcomes_;
};

/// Where every member is idle before its data comes, a subtree takes the same time from whenever
/// its top has the data.
class DownwardClasses {
 public:
  struct Outcome {
    Finishes all;  ///< From when the top has the data.
    Rank members = 1;
  };

  DownwardClasses(Pricer& pricer, const Tree& rule) : pricer_(pricer), rule_(rule) {}

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, which is logarithmic.
  const Outcome& outcome_of(Rank member) {
    const auto [place, is_new] = outcomes_.try_emplace(class_of(rule_.shape, member));
    Outcome& outcome = place->second;
    if (!is_new) return outcome;
    std::vector<Rank> children;
    rule_.shape.children(member, children);
    const Layout& layout = pricer_.schedule().problem.layout;
    const auto shares_link = [&](Rank child) {
      return !rule_.blocking_sends && layout.node_of(child) != layout.node_of(member);
    };
    auto siblings = static_cast<Rank>(std::ranges::count_if(children, shares_link));
    Endpoint top;
    Clock all_released;
    for (const Rank child : children) {
      Passage passage = pricer_.passage(member, child, rule_.payload(child).count, Duplex::one_way,
                                        Arrival::keep);
      if (shares_link(child)) pricer_.post_with(passage, --siblings);
      const Price& price = *passage.price;
      // Such a message depends on when its receiver was ready, or on which node that is.
      if (price.receive.us > price.transit.us || price.ends_at_match ||
          (price.rendezvous && layout.ranks_per_node > 1))
        is_exact = false;
      Endpoint receiver;
      all_released = later(all_released, pricer_.pass(top, receiver, passage, {}));
      if (rule_.blocking_sends) top.cpu = later(top.cpu, all_released);
      const Outcome& below = outcome_of(child);
      outcome.all.add(pricer_.tape(), below.all, receiver.cpu, below.members);
      outcome.members += below.members;
    }
    outcome.all.add(pricer_.tape(), later(top.cpu, all_released));
    return outcome;
  }

  bool is_exact = true;

 private:
  Pricer& pricer_;
  const Tree& rule_;
  std::map<std::int64_t, Outcome> outcomes_;
};

Timing summary_of(FastState& state, const Finishes& finishes) {
  Tape& tape = state.pricer.tape();
  const std::array mean = {tape.extend({}, {}, finishes.sum, 1.0 / state.schedule.endpoints())};
  return tape.summarise(finishes.latest, mean);
}

/// `others_busy_us` is when the last rank but the top fell idle.
std::optional<Timing> finish_downward(FastState& state, const Tree& rule, const Endpoint& top,
                                      double others_busy_us) {
  if (std::max(others_busy_us, double{top.send_free.us}) > top.cpu.us) return std::nullopt;
  DownwardClasses classes(state.pricer, rule);
  const DownwardClasses::Outcome& tree = classes.outcome_of(rule.shape.top);
  if (!classes.is_exact) return std::nullopt;
  Finishes finishes;
  finishes.add(state.pricer.tape(), tree.all, top.cpu, tree.members);
  return summary_of(state, finishes);
}

}  // namespace

std::optional<Timing> finish_by_subtrees(FastState& state, const Phase& phase) {
  if (state.clocks.size() > 1 || !state.pricer.topology().is_uniform()) return std::nullopt;
  const Tree* const rule = classed_tree(state, phase);
  if (rule == nullptr) return std::nullopt;
  const Phase& last = state.schedule.phases.back();
  if (&phase == &last && !rule->upward)
    return finish_downward(state, *rule, state.clocks[0], busy_until_us(state.clocks[0]));
  const Tree* const back = &phase + 1 == &last ? classed_tree(state, last) : nullptr;
  const bool turns_back = rule->upward && back != nullptr && !back->upward &&
                          last.map(0, back->shape.top) == phase.map(0, rule->shape.top);
  if (&phase != &last && !turns_back) return std::nullopt;

  UpwardClasses classes(state, *rule);
  UpwardClasses::Outcome tree = classes.outcome_of(rule->shape.top);
  if (turns_back) return finish_downward(state, *back, tree.top, tree.busy_below_us);
  tree.below.add(state.pricer.tape(), tree.top.cpu);
  return summary_of(state, tree.below);
}

}  // namespace collcast
