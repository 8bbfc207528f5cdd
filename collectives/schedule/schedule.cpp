#include "collectives/schedule/schedule.hpp"

#include "collectives/schedule/programs.hpp"

namespace collcast {
namespace {

double messages_in(const Steps& rule) {
  const auto members = static_cast<double>(rule.members);
  if (!rule.lanes && !rule.senders) return members * static_cast<double>(rule.steps);
  double messages = 0;
  // So many steps are a pipeline's, and nearly all alike. An odd stride meets each kind of them.
  constexpr std::int64_t most_counted = 1 << 12;
  const std::int64_t every = ceil_div(rule.steps, most_counted) | 1;
  for (std::int64_t step = 0; step < rule.steps; step += every) {
    if (!rule.senders) {
      messages += members * rule.lanes_in(step);
      continue;
    }
    for (Rank lane = 0; lane < rule.lanes_in(step); ++lane) {
      const Stride senders = rule.senders(step, lane);
      const Rank span = std::max(0, std::min(senders.end, rule.members) - senders.first);
      messages += static_cast<double>(ceil_div(span, senders.stride));
    }
  }
  return messages * static_cast<double>(every);
}

double messages_in(const Tree& rule) {
  if (rule.shape.members < 2) return 0;
  const Range payload = rule.payload(rule.shape.top == 0 ? 1 : 0);
  return (rule.shape.members - 1) * static_cast<double>(rule.segments_of(payload));
}

double messages_in(const LocalCopy& /*rule*/) { return 0; }
double messages_in(const Explicit& rule) { return static_cast<double>(rule.messages); }

}  // namespace

Rank Phase::members() const {
  return std::visit(
      []<typename Rule>(const Rule& value) {
        if constexpr (std::is_same_v<Rule, Tree>) {
          return value.shape.members;
        } else {
          return value.members;
        }
      },
      rule);
}

Schedule& Schedule::embed(const Schedule& inner, const RankMap& map, Elements offset,
                          int alongside) {
  is_provable = is_provable && inner.is_provable;
  for (Phase phase : inner.phases) {
    if (map.rank_of && !phase.map.rank_of) {
      phase.map = map;
    } else if (map.rank_of) {
      phase.map = {map.groups * phase.map.groups,
                   [outer = map, own = phase.map](Rank group, Rank member) {
                     return outer(group / own.groups, own(group % own.groups, member));
                   }};
    }
    phase.offset += offset;
    phase.alongside *= alongside;
    phases.push_back(std::move(phase));
  }
  return *this;
}

bool Schedule::opens_with(const Phase& phase) const {
  const auto first = std::ranges::find_if(phases, [](const Phase& each) {
    return each.members() > 1 && !std::holds_alternative<LocalCopy>(each.rule);
  });
  return first != phases.end() && &*first == &phase;
}

double messages_of(const Phase& phase) {
  return phase.map.groups *
         std::visit([](const auto& rule) { return messages_in(rule); }, phase.rule);
}

double Schedule::message_count() const {
  double messages = 0;
  for (const Phase& phase : phases) messages += messages_of(phase);
  return messages;
}

}  // namespace collcast
