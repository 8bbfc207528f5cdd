#include "collectives/schedule/tree_program.hpp"

#include <algorithm>
#include <utility>

namespace collcast {
namespace {

/// Each receive is posted just before its wait or, with `posts_ahead`, before the wait before.
class TreeProgram {
 public:
  TreeProgram(const Tree& rule, const Kin& kin, Program& program)
      : rule_(rule), kin_(kin), program_(program), vacant_(program.size()) {}

  void write() {
    std::int64_t segments = kin_.parent == nobody ? 0 : segments_above(kin_.member);
    for (const Rank child : kin_.children) segments = std::max(segments, segments_above(child));
    if (rule_.posts_ahead) program_.emplace_back();
    for (std::int64_t index = 0; index < segments; ++index)
      rule_.upward ? gather_up(index) : spread_down(index);
    if (rule_.posts_ahead) program_.erase(program_.begin() + static_cast<std::ptrdiff_t>(vacant_));
  }

 private:
  using Type = Operation::Type;

  [[nodiscard]] std::int64_t segments_above(Rank member) const {
    return rule_.segment == 0 ? 1 : rule_.segments_of(rule_.payload(member));
  }

  void add_wait(const Operation& wait) {
    const Operation receive{.type = Type::receive, .peer = wait.peer, .range = wait.range};
    program_.push_back(receive);
    if (rule_.posts_ahead) program_[std::exchange(vacant_, program_.size() - 1)] = receive;
    program_.push_back(wait);
  }

  void gather_up(std::int64_t index) {
    const Rank member = kin_.member;
    const bool lists_itself = std::ranges::find(kin_.children, member) != kin_.children.end();
    Rank operand = 0;
    for (const Rank child : kin_.children) {
      const Range whole = rule_.payload(child);
      const Range range = rule_.piece(whole, index);
      const bool starts_sum = lists_itself && child == kin_.children.front();
      if (child == member) {
        program_.push_back({.type = starts_sum ? Type::copy : Type::reduce, .range = range});
        operand += starts_sum ? 1 : 0;
      } else {
        add_wait(
            {.type = Type::wait,
             .arrival = starts_sum ? Arrival::displace : rule_.arrival,
             .peer = child,
             .range = range,
             .scratch = rule_.scratch_for(member == rule_.shape.top, operand++, whole, index)});
      }
    }
    if (kin_.parent == nobody) return;
    program_.push_back({.type = Type::send,
                        .peer = kin_.parent,
                        .range = rule_.piece(rule_.payload(member), index)});
    program_.push_back({.type = Type::finish_sends});
  }

  void spread_down(std::int64_t index) {
    if (kin_.parent != nobody) {
      add_wait({.type = Type::wait,
                .peer = kin_.parent,
                .range = rule_.piece(rule_.payload(kin_.member), index)});
    }
    for (const Rank child : kin_.children) {
      const Range whole = rule_.payload(child);
      if (index < rule_.segments_of(whole))
        program_.push_back({.type = Type::send, .peer = child, .range = rule_.piece(whole, index)});
      if (rule_.blocking_sends || child == kin_.children.back())
        program_.push_back({.type = Type::finish_sends});
    }
  }

  const Tree& rule_;
  const Kin& kin_;
  Program& program_;
  std::size_t vacant_;  ///< Where the next wait's receive goes, if it is posted ahead.
};

}  // namespace

void append_tree_program(const Tree& rule, const Kin& kin, Program& program) {
  TreeProgram(rule, kin, program).write();
}

void count_siblings(const Layout& layout, Rank parent, std::span<Operation> operations) {
  Rank after = 0;
  for (std::size_t index = operations.size(); index-- > 0;) {
    Operation& operation = operations[index];
    if (operation.type != Operation::Type::send) {
      after = 0;
    } else if (layout.node_of(operation.peer) != layout.node_of(parent)) {
      operation.siblings_after = after++;
    }
  }
}

}  // namespace collcast
