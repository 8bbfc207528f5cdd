#include "collectives/schedule/checker.hpp"

#include <algorithm>
#include <bitset>
#include <deque>

#include "collectives/schedule/buffers.hpp"
#include "collectives/schedule/programs.hpp"
#include "models/checksum.hpp"

namespace collcast {
namespace {

using RankSet = std::bitset<max_checked_ranks>;

/// The ranks whose inputs make up a value.
struct Symbol {
  RankSet ranks;
  Rank first = nobody;  ///< Leftmost and rightmost operand.
  Rank last = nobody;
  Rank repeated = nobody;
  bool in_order = true;
  std::uint64_t expression = 0;  ///< A checksum of how they were combined.

  static Symbol input_of(Rank rank) {
    return {RankSet().set(rank), rank, rank, nobody, true, mix(0, rank)};
  }
};

Rank lowest_of(const RankSet& ranks) {
  if (ranks.none()) return nobody;
  Rank rank = 0;
  while (!ranks[rank]) ++rank;
  return rank;
}

Symbol combine(const Symbol& left, const Symbol& right) {
  if (left.ranks.none()) return right;
  if (right.ranks.none()) return left;
  return {left.ranks | right.ranks,
          left.first,
          right.last,
          std::max({left.repeated, right.repeated, lowest_of(left.ranks & right.ranks)}),
          left.in_order && right.in_order && left.last < right.first,
          mix(left.expression, right.expression)};
}

/// Elements that no range separates share a fate, so the buffer is cut into cells of them.
class SymbolicRun {
 public:
  SymbolicRun(const Schedule& schedule, std::vector<Program> programs)
      : schedule_(schedule),
        problem_(schedule.problem),
        length_(buffer_length(schedule)),
        matched_(match_messages(std::move(programs))),
        messages_(matched_.messages),
        endpoints_(matched_.programs.size()) {
    cut_into_cells();
    for (auto& endpoint : endpoints_) endpoint.cells.resize(cuts_.size() - 1);
    for (Rank rank = 0; rank < problem_.ranks(); ++rank) {
      endpoints_[rank].heard_of.set(rank);
      for (const Holding& input : holdings_of(schedule, rank, Side::input)) {
        for (const std::size_t cell : cells_of(input.range))
          endpoints_[rank].cells[cell] = Symbol::input_of(rank);
      }
    }
  }

  void run() {
    std::deque<Rank> ready;
    for (std::size_t endpoint = 0; endpoint < endpoints_.size(); ++endpoint) {
      ready.push_back(static_cast<Rank>(endpoint));
    }
    for (; !ready.empty(); ready.pop_front()) {
      const Rank endpoint = ready.front();
      const Program& program = matched_.programs[endpoint];
      for (std::size_t& next = endpoints_[endpoint].next; next < program.size(); ++next) {
        if (!perform(endpoint, next)) break;
        if (program[next].peer != nobody) ready.push_back(program[next].peer);
      }
    }
  }

  void require_completion() const {
    for (std::size_t endpoint = 0; endpoint < endpoints_.size(); ++endpoint) {
      const std::size_t next = endpoints_[endpoint].next;
      if (next == matched_.programs[endpoint].size()) continue;
      throw ScheduleFault{"rank " + std::to_string(endpoint) + " waits for ever for rank " +
                          std::to_string(matched_.programs[endpoint][next].peer)};
    }
    if (!std::ranges::all_of(messages_, &Message::delivered)) {
      throw ScheduleFault{"a receive is posted and never completed"};
    }
  }

  void require_results() const {
    for (Rank rank = 0; rank < problem_.ranks(); ++rank) {
      const Endpoint& state = endpoints_[rank];
      if (problem_.collective == Collective::barrier && state.heard_of != everyone()) {
        throw ScheduleFault{"rank " + std::to_string(rank) +
                            " can leave before every rank has entered"};
      }
      for (const Holding& result : holdings_of(schedule_, rank, Side::result)) {
        for (const std::size_t cell : cells_of(result.range))
          require_value(rank, cell, expected(result));
      }
    }
  }

  [[nodiscard]] bool are_results_identical() const {
    return std::ranges::all_of(endpoints_, [&](const Endpoint& each) {
      return std::ranges::equal(each.cells, endpoints_[0].cells, {}, &Symbol::expression,
                                &Symbol::expression);
    });
  }

 private:
  struct Message {
    std::optional<Range> posted;
    std::optional<std::vector<Symbol>> data;
    RankSet heard_of;
    bool delivered = false;
  };
  struct Endpoint {
    std::vector<Symbol> cells;
    std::vector<Symbol> set_aside;
    RankSet heard_of;
    std::size_t next = 0;
  };

  void cut_into_cells() {
    const Elements total = length_;
    for (Elements cut = 0; cut < total; cut += problem_.count) cuts_.push_back(cut);
    cuts_.push_back(total);
    for (const Program& program : matched_.programs) {
      for (const Operation& operation : program) {
        if (operation.type == Operation::Type::copy) continue;
        for (const Range& piece : pieces_of(operation.range, total)) {
          cuts_.insert(cuts_.end(), {piece.first, piece.first + piece.count});
        }
      }
    }
    std::ranges::sort(cuts_);
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
  }

  [[nodiscard]] std::vector<std::size_t> cells_of(const Range& range) const {
    std::vector<std::size_t> cells;
    for (const Range& piece : pieces_of(range, length_)) {
      auto cell =
          static_cast<std::size_t>(std::ranges::lower_bound(cuts_, piece.first) - cuts_.begin());
      for (; cuts_[cell] < piece.first + piece.count; ++cell) cells.push_back(cell);
    }
    return cells;
  }

  /// False if the operation has to wait.
  bool perform(Rank endpoint, std::size_t index) {
    const Operation& operation = matched_.programs[endpoint][index];
    Endpoint& state = endpoints_[endpoint];
    if (operation.type == Operation::Type::reduce && !state.set_aside.empty()) {
      for (const std::size_t cell : cells_of(operation.range)) {
        state.cells[cell] = combine(state.set_aside.at(cell), state.cells[cell]);
      }
    }
    if (operation.peer == nobody) return true;
    Message& message = messages_[matched_.message_of[endpoint][index]];
    if (operation.type == Operation::Type::receive) {
      message.posted = operation.range;
      return true;
    }
    if (!message.posted) return false;
    const std::vector<std::size_t> cells = cells_of(operation.range);
    if (cells != cells_of(*message.posted)) {
      throw ScheduleFault{"ranks " + std::to_string(endpoint) + " and " +
                          std::to_string(operation.peer) +
                          " disagree on the elements of a message"};
    }
    if (operation.type == Operation::Type::send) {
      message.data.emplace();
      for (const std::size_t cell : cells) message.data->push_back(state.cells[cell]);
      message.heard_of = state.heard_of;
      return true;
    }
    if (!message.data) return false;
    deliver(*message.data, cells, operation.arrival, state);
    state.heard_of |= message.heard_of;
    message = {.posted = message.posted, .delivered = true};
    return true;
  }

  static void deliver(const std::vector<Symbol>& data, const std::vector<std::size_t>& cells,
                      Arrival arrival, Endpoint& state) {
    if (arrival == Arrival::displace) state.set_aside = state.cells;
    for (std::size_t index = 0; index < cells.size(); ++index) {
      Symbol& held = state.cells[cells[index]];
      if (!is_reducing(arrival)) {
        held = data[index];
      } else {
        held = arrival == Arrival::reduce_left ? combine(data[index], held)
                                               : combine(held, data[index]);
      }
    }
  }

  [[nodiscard]] RankSet everyone() const {
    return ~RankSet() >> static_cast<std::size_t>(max_checked_ranks - problem_.ranks());
  }

  [[nodiscard]] RankSet expected(const Holding& result) const {
    if (is_reduction(problem_.collective)) return everyone();
    return RankSet().set(result.other == nobody ? problem_.root : result.other);
  }

  void require_value(Rank rank, std::size_t cell, const RankSet& wanted) const {
    const Symbol& value = endpoints_[rank].cells[cell];
    const auto fault = [&](const std::string& cause, Rank contributor) {
      return ScheduleFault{"element " + std::to_string(cuts_[cell]) + " of rank " +
                               std::to_string(rank) + " " + cause,
                           WrongResult{rank, cuts_[cell], contributor}};
    };
    if (value.ranks != wanted) {
      const RankSet missing = wanted & ~value.ranks;
      throw fault("lacks a contribution or holds a wrong one",
                  lowest_of(missing.any() ? missing : wanted));
    }
    if (value.repeated != nobody) throw fault("holds a contribution twice", value.repeated);
    if (!problem_.commutes() && !value.in_order)
      throw fault("combines operands out of rank order", value.first);
  }

  const Schedule& schedule_;
  const Problem& problem_;
  Elements length_;
  MatchedPrograms matched_;
  std::vector<Message> messages_;
  std::vector<Endpoint> endpoints_;
  std::vector<Elements> cuts_;
};

}  // namespace

void require_checkable(Rank ranks) {
  if (ranks > max_checked_ranks)
    throw Error("the checker has a limit of " + std::to_string(max_checked_ranks) + " ranks");
}

std::optional<ScheduleFault> first_fault(const Schedule& schedule, std::vector<Program> programs) {
  require_checkable(schedule.problem.ranks());
  if (schedule.pairs && schedule.problem.ranks() > max_checked_pairs_ranks)
    throw Error("for " + schedule.algorithm + " the checker has a limit of " +
                std::to_string(max_checked_pairs_ranks) + " ranks");
  try {
    SymbolicRun run(schedule, std::move(programs));
    run.run();
    run.require_completion();
    run.require_results();
  } catch (const ScheduleFault& fault) {
    return fault;
  }
  return std::nullopt;
}

std::optional<std::string> find_fault(const Schedule& schedule, std::vector<Program> programs) {
  const std::optional<ScheduleFault> fault = first_fault(schedule, std::move(programs));
  return fault ? std::optional(fault->text) : std::nullopt;
}

bool gives_identical_results(const Schedule& allreduce) {
  require_checkable(allreduce.problem.ranks());
  SymbolicRun run(allreduce, all_programs(allreduce));
  run.run();
  return run.are_results_identical();
}

}  // namespace collcast
