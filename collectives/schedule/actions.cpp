#include "collectives/schedule/actions.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "collectives/schedule/buffers.hpp"

namespace collcast {
namespace {

/// The number of an operation in its program.
using Turn = std::int64_t;

/// Blocks of scratch memory, each of which is used again once nothing in it is needed.
class ScratchBlocks {
 public:
  static constexpr int none = -1;

  /// One that has been idle since before `since`. It is idle again once `uses` have been released.
  int take(Elements count, Turn since, std::size_t uses) {
    constexpr std::ptrdiff_t most_tried = 16;
    const auto last = idle_.rbegin() + std::min(most_tried, std::ssize(idle_));
    const auto fits = std::find_if(idle_.rbegin(), last, [&](int block) {
      return blocks_[block].count >= count && blocks_[block].idle_since < since;
    });
    if (fits == last) {
      blocks_.push_back({length, count, uses});
      length += count;
      return static_cast<int>(blocks_.size()) - 1;
    }
    const int block = *fits;
    idle_.erase(std::next(fits).base());
    blocks_[block].uses = uses;
    return block;
  }
  void release(int block, Turn now) {
    if (block == none || --blocks_[block].uses > 0) return;
    blocks_[block].idle_since = now;
    idle_.push_back(block);
  }
  [[nodiscard]] Address address_of(int block) const {
    return {Area::scratch, blocks_[block].offset};
  }

  Elements length = 0;

 private:
  struct Block {
    Elements offset;
    Elements count;
    std::size_t uses;
    Turn idle_since = 0;
  };
  std::vector<Block> blocks_;
  std::vector<int> idle_;
};

/// Follows where each element's value lies. A receive gets its memory only when its wait is
/// reached, since only then is it known what was in use while it was open.
class ActionWriter {
 public:
  ActionWriter(const Program& program, const Homes& homes) : program_(program), homes_(homes) {
    const auto cut_at = [&](const Range& range) {
      for (const Range& piece : pieces_of(range, homes.buffer_length))
        cuts_.insert(cuts_.end(), {piece.first, piece.first + piece.count});
    };
    for (const Operation& operation : program) {
      if (operation.type == Type::send || operation.type == Type::wait ||
          operation.type == Type::reduce)
        cut_at(operation.range);
    }
    for (const auto* const side : {&homes.inputs, &homes.outputs}) {
      for (const Home& home : *side) cut_at(home.range);
    }
    std::ranges::sort(cuts_);
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
    for (std::size_t cut = 1; cut < cuts_.size(); ++cut)
      cells_.push_back({cuts_[cut] - cuts_[cut - 1]});
    for (const Home& input : homes.inputs) settle(cells_of(input.range), {input.address});
    for (const Home& output : homes.outputs)
      in_order(cells_of(output.range), output.address,
               [](Cell& cell, Address address) { cell.home = address; });
  }

  Actions write() {
    for (now_ = 0; now_ < std::ssize(program_); ++now_) perform(program_[now_]);
    finish_sends();
    first_mergeable_ = result_.list.size();
    for (const Cell& cell : cells_) {
      if (cell.home && cell.held && cell.held->address != cell.home)
        add(Verb::copy, cell.held->address, *cell.home, cell.count);
    }
    result_.scratch = scratch_.length;
    return std::move(result_);
  }

 private:
  using Type = Operation::Type;
  using Verb = Action::Verb;

  struct Value {
    Address address;
    int block = ScratchBlocks::none;
  };
  /// Elements that no range separates.
  struct Cell {
    Elements count = 0;
    std::optional<Address> home;
    std::optional<Value> held;
    std::optional<Value> set_aside;
    Turn home_used = -1;
  };
  using Cells = std::vector<Cell*>;
  struct OpenSend {
    std::uint32_t request;
    int block;
    Cells read;  ///< Where they lie.
  };

  void perform(const Operation& operation) {
    first_mergeable_ = result_.list.size();
    if (operation.type == Type::receive) {
      open_receives_.emplace(operation.peer, std::pair(now_, result_.list.size()));
      result_.list.push_back({.verb = Verb::receive,
                              .peer = operation.peer,
                              .request = result_.requests++,
                              .count = operation.range.count});
    }
    if (operation.type == Type::send) send(operation);
    // The checker has proved that a send may wait for its receive, so it may be ended early.
    if (operation.type == Type::finish_sends || operation.type == Type::wait ||
        operation.type == Type::reduce)
      finish_sends();
    if (operation.type == Type::wait) take_in(operation);
    if (operation.type == Type::reduce) reduce_what_was_set_aside(cells_of(operation.range));
  }

  void send(const Operation& operation) {
    const Cells cells = cells_of(operation.range);
    OpenSend open{result_.requests++, ScratchBlocks::none, cells};
    std::optional<Address> from = start_of(cells, [](const Cell& cell) {
      return cell.held ? std::optional(cell.held->address) : std::nullopt;
    });
    if (!from) {
      open = {open.request, scratch_.take(operation.range.count, now_, 1)};
      from = scratch_.address_of(open.block);
      in_order(cells, *from, [&](Cell& cell, Address packed) {
        if (cell.held) add(Verb::copy, use(cell, *cell.held), packed, cell.count);
      });
    }
    result_.list.push_back({.verb = Verb::send,
                            .peer = operation.peer,
                            .request = open.request,
                            .from = *from,
                            .count = operation.range.count});
    open_sends_.push_back(std::move(open));
  }

  void finish_sends() {
    for (const OpenSend& send : open_sends_) {
      result_.list.push_back({.request = send.request});
      scratch_.release(send.block, now_);
      for (Cell* const cell : send.read) use(*cell, cell->held.value());
    }
    open_sends_.clear();
  }

  void take_in(const Operation& wait) {
    const auto [posted, index] =
        open_receives_.extract(open_receives_.lower_bound(wait.peer)).mapped();
    const Cells cells = cells_of(wait.range);
    const bool reduces = is_reducing(wait.arrival);
    const bool sums_into_held =
        reduces && (homes_.may_swap_operands ? std::ranges::all_of(cells, is_writable)
                                             : wait.arrival == Arrival::reduce_left);
    const auto home_if_free = [&, since = posted](const Cell& cell) {
      const bool is_needed =
          is_at_home(cell.set_aside) || (wait.arrival != Arrival::keep && is_at_home(cell.held));
      return sums_into_held || is_needed || cell.home_used >= since ? std::nullopt : cell.home;
    };
    Value arrived;
    if (const std::optional<Address> home = start_of(cells, home_if_free)) {
      arrived = {*home};
    } else {
      arrived.block = scratch_.take(wait.range.count, posted, sums_into_held ? 1 : cells.size());
      arrived.address = scratch_.address_of(arrived.block);
    }
    result_.list[index].to = arrived.address;
    if (sums_into_held) make_writable(cells);
    result_.list.push_back({.peer = wait.peer,
                            .request = result_.list[index].request,
                            .to = arrived.address,
                            .count = wait.range.count});
    in_order(cells, arrived.address, [&](Cell& cell, Address address) {
      if (wait.arrival == Arrival::displace) std::swap(cell.held, cell.set_aside);
      if (sums_into_held) {
        add(Verb::reduce, address, use(cell, cell.held.value()), cell.count);
      } else if (reduces && cell.held) {
        add(Verb::reduce, use(cell, *cell.held), address, cell.count);
      }
    });
    sums_into_held ? scratch_.release(arrived.block, now_) : settle(cells, arrived);
  }

  void reduce_what_was_set_aside(Cells cells) {
    std::erase_if(cells, [](const Cell* cell) { return !cell->set_aside; });
    make_writable(cells);
    for (Cell* const cell : cells) {
      const Value operand = std::exchange(cell->set_aside, std::nullopt).value();
      add(Verb::reduce, use(*cell, operand), use(*cell, cell->held.value()), cell->count);
      scratch_.release(operand.block, now_);
    }
  }

  /// Copies what is still in the input, to its home if it has one.
  void make_writable(Cells cells) {
    std::erase_if(cells, [](const Cell* cell) { return !cell->held || is_writable(cell); });
    if (cells.empty()) return;
    const std::optional<Address> home = start_of(cells, [](const Cell& cell) {
      return is_at_home(cell.set_aside) ? std::nullopt : cell.home;
    });
    Elements count = 0;
    for (const Cell* const cell : cells) count += cell->count;
    const int block = home ? ScratchBlocks::none : scratch_.take(count, now_, cells.size());
    const Value room{home ? *home : scratch_.address_of(block), block};
    in_order(cells, room.address, [&](Cell& cell, Address address) {
      add(Verb::copy, cell.held.value().address, address, cell.count);
    });
    settle(cells, room);
  }

  /// The cells' values now lie one after another from `first`.
  void settle(const Cells& cells, const Value& first) {
    in_order(cells, first.address, [&](Cell& cell, Address address) {
      if (cell.held) scratch_.release(cell.held->block, now_);
      cell.held = {address, first.block};
      use(cell, *cell.held);
    });
  }

  static bool is_at_home(const std::optional<Value>& value) {
    return value && value->address.area == Area::output;
  }
  static bool is_writable(const Cell* cell) {
    return cell->held && cell->held->address.area != Area::input;
  }
  Address use(Cell& cell, const Value& value) const {
    if (is_at_home(value)) cell.home_used = now_;
    return value.address;
  }

  static void in_order(const Cells& cells, Address address, const auto& visit) {
    // NOLINTNEXTLINE(misc-const-correctness): most visitors change the cell.
    for (Cell* const cell : cells) {
      visit(*cell, address);
      address = address + cell->count;
    }
  }
  /// Nothing unless each cell has an address, and they follow one another.
  static std::optional<Address> start_of(const Cells& cells, const auto& address_of) {
    if (cells.empty()) return Address{};
    const std::optional<Address> start = address_of(*cells[0]);
    bool is_whole = start.has_value();
    in_order(cells, start.value_or(Address{}), [&](const Cell& cell, Address next) {
      is_whole = is_whole && address_of(cell) == next;
    });
    return is_whole ? start : std::nullopt;
  }

  Cells cells_of(const Range& range) {
    Cells cells;
    for (const Range& piece : pieces_of(range, homes_.buffer_length)) {
      for (auto cut = std::ranges::lower_bound(cuts_, piece.first);
           *cut < piece.first + piece.count; ++cut)
        cells.push_back(&cells_[cut - cuts_.begin()]);
    }
    return cells;
  }

  /// It lengthens the last action of this operation, if it goes on from that.
  void add(Verb verb, Address from, Address to, Elements count) {
    if (result_.list.size() > first_mergeable_) {
      if (Action& last = result_.list.back();
          last.verb == verb && last.from + last.count == from && last.to + last.count == to) {
        last.count += count;
        return;
      }
    }
    result_.list.push_back({.verb = verb, .from = from, .to = to, .count = count});
  }

  const Program& program_;
  const Homes& homes_;
  std::vector<Elements> cuts_;
  std::vector<Cell> cells_;
  ScratchBlocks scratch_;
  std::multimap<Rank, std::pair<Turn, std::size_t>> open_receives_;
  std::vector<OpenSend> open_sends_;
  Turn now_ = -1;
  std::size_t first_mergeable_ = 0;
  Actions result_;
};

}  // namespace

Actions actions_for(const Program& program, const Homes& homes) {
  return ActionWriter(program, homes).write();
}

}  // namespace collcast
