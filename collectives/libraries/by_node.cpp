#include "collectives/libraries/by_node.hpp"

#include "collectives/algorithms/teams.hpp"

namespace collcast {
namespace {

Steps repeated(Steps rule, Elements length, std::int64_t times) {
  const std::int64_t period = rule.steps;
  rule.steps *= times;
  rule.move = [=, once = rule.move](std::int64_t step, Rank lane, Rank member) {
    Move move = once(step % period, lane, member);
    move.sent.first += step / period * length;
    return move;
  };
  if (rule.lanes)
    rule.lanes = [=, once = rule.lanes](std::int64_t step) { return once(step % period); };
  if (rule.senders) {
    rule.senders = [=, once = rule.senders](std::int64_t step, Rank lane) {
      return once(step % period, lane);
    };
  }
  if (rule.symmetry && rule.symmetry->sizes) {
    rule.symmetry->sizes = [=, once = rule.symmetry->sizes](std::int64_t step) {
      return once(step % period);
    };
  }
  return rule;
}

/// Makes a phase on `length` elements serve `times` as many. False if no rule can say that.
bool repeat(Phase& phase, Elements length, std::int64_t times) {
  if (auto* const steps = std::get_if<Steps>(&phase.rule)) {
    if (steps->steps > 0) *steps = repeated(std::move(*steps), length, times);
    return true;
  }
  if (auto* const copy = std::get_if<LocalCopy>(&phase.rule)) {
    copy->count *= times;
    return true;
  }
  auto* const tree = std::get_if<Tree>(&phase.rule);
  if (tree == nullptr || tree->payload(tree->shape.top == 0 ? 1 : 0).count != length) return false;
  tree->payload = [=](Rank) { return Range{0, length * times}; };
  if (tree->segment == 0) tree->segment = length;
  return true;
}

}  // namespace

Schedule within_nodes(const Problem& problem, Collective collective, std::string_view algorithm,
                      Elements count, Rank root) {
  Schedule schedule{problem};
  Teams::balanced(problem.layout, 1).within_each(schedule, collective, algorithm, {0, count}, root);
  return schedule;
}

Schedule between_nodes(const Problem& problem, const Schedule& inner, Rank core) {
  return Schedule{problem}.embed(inner, {1, [layout = problem.layout, core](Rank, Rank node) {
                                           return layout.rank_at(node, core);
                                         }});
}

void append_in_segments(Schedule& schedule, const Range& range, Elements segment,
                        const std::function<Schedule(Elements length)>& part) {
  const std::int64_t full = segment == 0 ? 0 : range.count / segment;
  if (full > 0) {
    const Schedule once = part(segment);
    Schedule all = once;
    if (full == 1 ||
        std::ranges::all_of(all.phases, [&](Phase& each) { return repeat(each, segment, full); })) {
      schedule.embed(all, {}, range.first);
    } else {
      for (std::int64_t index = 0; index < full; ++index)
        schedule.embed(once, {}, range.first + index * segment);
    }
  }
  if (const Elements rest = range.count - full * segment; rest > 0)
    schedule.embed(part(rest), {}, range.first + full * segment);
}

}  // namespace collcast
