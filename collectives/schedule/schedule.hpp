#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "collectives/schedule/problem.hpp"
#include "models/channels.hpp"
#include "models/in_network.hpp"

namespace collcast {

/// Elements of a rank's buffer. A range may wrap round the buffer's end.
/// In an Alltoall, block i of rank r starts as its data for r+i and ends as the data from r-i,
/// unless the schedule has `PairPlaces`.
struct Range {
  Elements first = 0;
  Elements count = 0;
  Elements run = 0;     ///< If not 0: take this many, skip as many, and so on.
  Elements stride = 0;  ///< If not 0: the runs start this far apart.
};

/// What a receiver does with the elements that arrive.
enum class Arrival : std::uint8_t {
  keep,
  displace,      ///< Keep them, and set aside what was held for a later `reduce`.
  reduce_left,   ///< received ∘ held
  reduce_right,  ///< held ∘ received
};

constexpr bool is_reducing(Arrival arrival) { return arrival >= Arrival::reduce_left; }

/// What else a sender has under way.
enum class Duplex : std::uint8_t {
  one_way,
  two_way,  ///< It also receives: from a third rank, or from a partner that entered the call with
            ///< it.
  swap,     ///< It swaps with a partner, and earlier steps have put the two slightly out of step.
  onward,   ///< Nothing, but it has received before in this call, and so sends what it just wrote.
};

constexpr Rank nobody = -1;

/// One thing that an endpoint does. Messages between two endpoints match in order.
struct Operation {
  enum class Type : std::uint8_t {
    receive,       ///< Post a receive from `peer`.
    send,          ///< Start a send to `peer`.
    finish_sends,  ///< Wait until the started sends release the buffer.
    wait,          ///< Wait for the oldest receive from `peer`, then apply `arrival`.
    reduce,        ///< Combine what was set aside, from the left.
    copy,          ///< Copy `range.count` elements locally. It costs time and changes no value.
    compute,       ///< Work for `duration_us`.
  };
  Type type = Type::finish_sends;
  Arrival arrival = Arrival::keep;
  Duplex duplex = Duplex::one_way;
  Rank peer = nobody;
  Range range;
  double duration_us = 0;
  /// A wait or a copy: the length of the scratch buffer whose `range` it is the first to write.
  Elements scratch = 0;
  /// A parent's send to another node: how many more such it posts before it waits for any.
  Rank siblings_after = 0;
  std::int64_t pieces = 1;  ///< A copy: how many such there are.
};

using Program = std::vector<Operation>;

/// One member's part in one lane of a step. What it receives is what `from` sends in that lane.
struct Move {
  Rank to = nobody;
  Rank from = nobody;
  Range sent;
  Arrival arrival = Arrival::keep;  ///< At `to`.

  [[nodiscard]] Duplex duplex(bool opens_call) const {
    if (from == nobody) return opens_call ? Duplex::one_way : Duplex::onward;
    return from == to && !opens_call ? Duplex::swap : Duplex::two_way;
  }
};

/// The members first, first + stride, ... below `end`.
struct Stride {
  Rank first = 0;
  Rank stride = 1;
  Rank end = max_ranks;
};

struct SizeBounds {
  Elements smallest = 0;
  Elements largest = 0;
};

/// A promise that all members act alike, so that a few can stand for the rest.
struct Symmetry {
  /// Peers differ from the member in one digit of this radix; 0 if they lie at fixed offsets.
  int radix = 0;
  Rank period = 1;    ///< Members this far apart have the same offsets.
  bool ring = false;  ///< Every step sends to the next member, and step 0's sizes bound them all.
  std::function<SizeBounds(std::int64_t step)> sizes;  ///< Needed only if members' sizes differ.
};

/// In each step a member posts its receives, sends, and waits for all of them.
struct Steps {
  Rank members = 0;
  std::int64_t steps = 0;
  std::function<Move(std::int64_t step, Rank lane, Rank member)> move;
  std::function<Rank(std::int64_t step)> lanes;  ///< Partners at once; 1 if not given.
  std::function<Stride(std::int64_t step, Rank lane)> senders;  ///< Given if few members send.
  std::optional<Symmetry> symmetry;
  /// What the first step receives for reducing lands in scratch memory that is new to this call.
  bool takes_scratch = true;

  [[nodiscard]] Elements scratch_for(std::int64_t step, const Move& sent) const {
    return step == 0 && takes_scratch && is_reducing(sent.arrival) ? sent.sent.count : 0;
  }
  [[nodiscard]] Rank lanes_in(std::int64_t step) const { return lanes ? lanes(step) : 1; }
};

struct TreeShape {
  Rank members = 0;
  Rank top = 0;
  /// Appends a member's children in the order it serves them. In a reduction the member may list
  /// itself, to say where its own operand goes.
  std::function<void(Rank member, std::vector<Rank>& children)> children;
  /// Given if subtrees of equal size have equal shape and payloads.
  std::function<Rank(Rank member)> subtree_size;
  /// Or given if subtrees of one kind have equal shape, and their members lie equally far apart.
  std::function<std::int64_t(Rank member)> subtree_kind;
};

/// Data flows along the edges of a tree, one segment after another.
struct Tree {
  TreeShape shape;
  bool upward = true;
  std::function<Range(Rank member)> payload;  ///< On the edge above a member.
  Elements segment = 0;                       ///< 0: no segments.
  Arrival arrival = Arrival::keep;
  bool posts_ahead = true;         ///< The next receive is posted before the last is awaited.
  bool blocking_sends = true;      ///< Downward: one child's send ends before the next begins.
  bool has_even_payloads = false;  ///< Subtrees of equal shape have payloads of equal length.

  [[nodiscard]] std::int64_t segments_of(const Range& whole) const {
    return segment == 0 ? 1 : std::max<std::int64_t>(1, ceil_div(whole.count, segment));
  }
  /// The length of the scratch buffer that a piece is the first to write, or 0. A member sums into
  /// its first operand, which at the top is the caller's own memory. The others take turns in one
  /// buffer, or in two if receives are posted ahead.
  [[nodiscard]] Elements scratch_for(bool at_top, Rank operand, const Range& whole,
                                     std::int64_t index) const {
    if (!is_reducing(arrival)) return 0;
    if (operand == 0) return at_top ? 0 : whole.count;
    return index == 0 && operand <= (posts_ahead ? 2 : 1) ? piece(whole, 0).count : 0;
  }
  /// Only the first senders of a call send their caller's data as it was.
  [[nodiscard]] Duplex duplex(bool opens_call, bool is_from_top, bool is_from_leaf) const {
    return opens_call && (upward ? is_from_leaf : is_from_top) ? Duplex::one_way : Duplex::onward;
  }
  [[nodiscard]] Range piece(const Range& whole, std::int64_t index) const {
    if (segment == 0) return whole;
    return {whole.first + index * segment, std::min(segment, whole.count - index * segment)};
  }
};

/// Every member copies some elements locally.
struct LocalCopy {
  Rank members = 0;
  Elements count = 0;
  bool into_scratch = false;  ///< Into memory that is new to this call.
  std::int64_t pieces = 1;    ///< So many copies of `count`, each with its own start-up.
};

/// Any pattern at all, written out member by member.
struct Explicit {
  Rank members = 0;
  std::int64_t messages = 0;
  std::function<void(Rank member, Program& program)> write;
  /// Given if member `hub` serves the others one by one: `write` for any number of members and any
  /// hub.
  std::function<void(Rank members, Rank hub, Rank member, Program& program)> write_resized;
  Rank hub = 0;
};

/// Which endpoints the members of a phase are. Several groups may follow one rule side by side.
struct RankMap {
  Rank groups = 1;
  std::function<Rank(Rank group, Rank member)> rank_of;  ///< The identity if not given.

  Rank operator()(Rank group, Rank member) const {
    return rank_of ? rank_of(group, member) : member;
  }
};

struct Phase {
  std::variant<Steps, Tree, LocalCopy, Explicit> rule;
  RankMap map;
  Elements offset = 0;  ///< Added to every range.
  int alongside = 1;    ///< Like phases that run on the same nodes at the same time, this included.
  Elements group_offset = 0;  ///< Added to every range of a group, times the group's number.

  [[nodiscard]] Rank members() const;
};

/// The buffer of an Alltoall in which ranks pass on the blocks of others. Each pair of ranks has a
/// block of its own in it, and a rank needs memory only for those that it holds.
struct PairPlaces {
  std::function<Elements(Rank from, Rank to)> block_of;
  Rank rows_held = 1;  ///< No rank holds the data of more ranks at once.
};

/// Who sends what to whom, and in which order. Phases follow one another with no barrier between.
/// Endpoints are the ranks, then the switches.
struct Schedule {
  Problem problem;
  std::string algorithm;  ///< What really runs, after any fallback.
  std::vector<Phase> phases;
  Rank switches = 0;
  OffloadGroup offload;
  /// False if its ranges lie in a buffer of the library's own: it can be priced, but not checked.
  bool is_provable = true;
  std::optional<Channels> channels;  ///< Set if a GPU library runs it.
  Rank node_switches = 0;            ///< The first so many switches lie inside nodes.
  std::optional<PairPlaces> pairs;

  [[nodiscard]] Rank endpoints() const { return problem.ranks() + switches; }

  template <typename Rule>
  Schedule& then(Rule rule, RankMap map = {}) {
    Phase& phase = phases.emplace_back();
    phase.rule.template emplace<Rule>(std::move(rule));
    phase.map = std::move(map);
    return *this;
  }

  /// Names the schedule, unless a fallback has already.
  Schedule& named(std::string_view name) {
    if (algorithm.empty()) algorithm = name;
    return *this;
  }

  /// Appends `inner`, whose ranks are the members of each group of `map`.
  Schedule& embed(const Schedule& inner, const RankMap& map = {}, Elements offset = 0,
                  int alongside = 1);

  /// Whether `phase` is the first of this schedule's to send anything.
  [[nodiscard]] bool opens_with(const Phase& phase) const;

  /// An upper bound, which is exact for most phases.
  [[nodiscard]] double message_count() const;
};

}  // namespace collcast
