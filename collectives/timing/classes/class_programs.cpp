#include "collectives/timing/classes/class_programs.hpp"

#include <map>

namespace collcast {
namespace {

class ClassProgramWriter {
 public:
  explicit ClassProgramWriter(Pricer& pricer)
      : programs{Partition(pricer.schedule().endpoints()), {{}}}, pricer_(pricer) {}

  /// Looks up the phase's ranks once, for all its steps.
  void begin(const Phase& phase) {
    seated_.clear();
    for (Rank group = 0; group < phase.map.groups; ++group) {
      for (Rank member = 0, members = phase.members(); member < members; ++member)
        seated_.push_back(phase.map(group, member));
    }
  }

  void write_copy(const LocalCopy& rule) {
    append_work(seated_, TermKind::copy, rule.count, rule.into_scratch ? rule.count : 0);
  }

  /// False if some send would have to wait for its receiver.
  bool write_step(const Phase& phase, const Steps& rule, std::int64_t step) {
    const auto number = static_cast<std::uint32_t>(programs.receivers.size());
    sort_messages(phase, rule, step);
    for (const auto& [kind, ends] : kinds_) {
      if (ends.passage.price->ends_at_match) return false;
      append(ends.senders, {Action::Verb::send, number, ends.passage});
    }
    for (const auto& [kind, ends] : kinds_) {
      append(ends.receivers, {Action::Verb::wait, number});
      if (kind.reduces) append_work(ends.receivers, TermKind::reduce, kind.count, kind.scratch);
    }
    return true;
  }

  ClassPrograms programs;

 private:
  using Action = ClassPrograms::Action;

  /// Messages that agree in these cost the same.
  struct Kind {
    Elements count = -1;
    Elements scratch = 0;
    std::pair<std::uint32_t, int> level_and_hops;
    Duplex duplex = Duplex::one_way;
    bool reduces = false;

    auto operator<=>(const Kind&) const = default;
  };
  struct Ends {
    Passage passage;
    std::vector<Rank> senders;
    std::vector<Rank> receivers;
  };

  void sort_messages(const Phase& phase, const Steps& rule, std::int64_t step) {
    kinds_.clear();
    std::vector<Rank>& receivers = programs.receivers.emplace_back(pricer_.schedule().endpoints());
    const bool opens_call = step == 0 && pricer_.schedule().opens_with(phase);
    const Stride senders = rule.senders ? rule.senders(step, 0) : Stride{};
    auto last = kinds_.end();
    for (Rank group = 0; group < phase.map.groups; ++group) {
      for (Rank member = senders.first; member < std::min(senders.end, rule.members);
           member += senders.stride) {
        const Move move = rule.move(step, 0, member);
        if (move.to == nobody) continue;
        const Rank from = seated_[group * rule.members + member];
        const Rank to = receivers[from] = seated_[group * rule.members + move.to];
        const Kind kind{move.sent.count, rule.scratch_for(step, move),
                        pricer_.topology().level_and_hops(from, to), move.duplex(opens_call),
                        is_reducing(move.arrival)};
        if (last == kinds_.end() || last->first != kind) last = kinds_.try_emplace(kind).first;
        Ends& ends = last->second;
        if (ends.senders.empty())
          ends.passage = pricer_.passage(from, to, kind.count, kind.duplex, Arrival::keep);
        ends.senders.push_back(from);
        ends.receivers.push_back(to);
      }
    }
  }

  void append(std::span<const Rank> ranks, const Action& action) {
    programs.ranks.set_apart(ranks, [&](Partition::Class own, Partition::Class former) {
      if (own != former) programs.actions.push_back(programs.actions[former]);
      programs.actions[own].push_back(action);
    });
  }

  void append_work(std::span<const Rank> ranks, TermKind kind, Elements count, Elements scratch) {
    const Cost cost = pricer_.local(kind, count);
    if (cost.us > 0 || pricer_.charges_touch(scratch))
      append(ranks, {.work = cost, .count = count, .scratch = scratch});
  }

  Pricer& pricer_;
  std::vector<Rank> seated_;  ///< By group, and then by member.
  std::map<Kind, Ends> kinds_;
};

}  // namespace

std::optional<ClassPrograms> write_class_programs(Pricer& pricer, double most_places) {
  // Twice the doublings of the largest job, and its folds. With more, as in a ring, every rank soon
  // has a class of its own.
  constexpr std::int64_t most_steps = 64;
  const Schedule& schedule = pricer.schedule();
  std::int64_t steps = 0;
  for (const Phase& phase : schedule.phases) {
    if (std::holds_alternative<LocalCopy>(phase.rule)) continue;
    const auto* const rule = std::get_if<Steps>(&phase.rule);
    if (rule == nullptr || rule->lanes) return std::nullopt;
    steps += rule->steps;
  }
  if (schedule.switches > 0 || schedule.channels || steps > most_steps ||
      static_cast<double>(steps * schedule.endpoints()) > most_places)
    return std::nullopt;
  ClassProgramWriter writer(pricer);
  for (const Phase& phase : schedule.phases) {
    const auto* const rule = std::get_if<Steps>(&phase.rule);
    writer.begin(phase);
    if (rule == nullptr) writer.write_copy(std::get<LocalCopy>(phase.rule));
    for (std::int64_t step = 0; rule != nullptr && step < rule->steps; ++step) {
      if (!writer.write_step(phase, *rule, step)) return std::nullopt;
    }
  }
  return std::move(writer.programs);
}

}  // namespace collcast
