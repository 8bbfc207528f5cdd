#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

/// Two trees that carry half the vector each. Both are the in-order tree on the labels 1..P, in
/// which a label's height is its number of trailing zeros, so odd labels are leaves. They give
/// labels to the members so that no member is inner in both, and every link is used both ways.
class TwinTrees {
 public:
  explicit TwinTrees(const Problem& problem)
      : members_(problem.ranks()),
        height_(log2_floor(members_)),
        whole_{0, problem.count},
        segment_(segment_length(problem)),
        segments_(segment_ == 0 ? 1 : ceil_div(half(0).count, segment_)) {}

  [[nodiscard]] Rank top_of(int tree) const { return member_of(tree, Rank{1} << height_); }
  [[nodiscard]] Range half(int tree) const { return part_of(whole_, 2, tree); }

  /// Segment j crosses the edges above height h in step j + h going up, and likewise going down.
  [[nodiscard]] Steps pipeline(bool upward) const {
    return {.members = members_,
            .steps = height_ == 0 ? 0 : height_ + segments_ - 1,
            .move = [*this, upward](
                        std::int64_t step, Rank lane,
                        Rank member) { return move(edges_in(step, lane, upward), member, upward); },
            .lanes =
                [*this](std::int64_t step) {
                  return static_cast<Rank>(
                      4 * (std::min<std::int64_t>(step, height_ - 1) - first_stage(step) + 1));
                },
            .senders = [*this, upward](
                           std::int64_t step,
                           Rank lane) { return senders(edges_in(step, lane, upward), upward); }};
  }

 private:
  /// The edges that one lane uses: in one tree, above the left or the right children of one height.
  struct Edges {
    int tree = 0;
    bool right = false;
    Rank weight = 1;  ///< 2^height of the children.
    Range piece;
  };

  [[nodiscard]] std::int64_t first_stage(std::int64_t step) const {
    return std::max<std::int64_t>(0, step - segments_ + 1);
  }

  [[nodiscard]] Edges edges_in(std::int64_t step, Rank lane, bool upward) const {
    const std::int64_t stage = first_stage(step) + lane / 4;
    Range piece = half(lane % 2);
    if (segment_ > 0) {
      const Elements done = std::min(piece.count, (step - stage) * segment_);
      piece = {piece.first + done, std::min(segment_, piece.count - done)};
    }
    return {lane % 2, lane % 4 >= 2, Rank{1} << (upward ? stage : height_ - 1 - stage), piece};
  }

  [[nodiscard]] Rank member_of(int tree, Rank label) const {
    if (tree == 0) return label - 1;
    if (members_ % 2 == 0) return members_ - label;
    return label == members_ ? 0 : label;
  }

  [[nodiscard]] Rank label_of(int tree, Rank member) const {
    if (tree == 0) return member + 1;
    if (members_ % 2 == 0) return members_ - member;
    return member == 0 ? members_ : member;
  }

  /// The label above `label` if their edge is one of `edges`.
  [[nodiscard]] Rank parent_along(const Edges& edges, Rank label) const {
    if (label < 1 || label > members_ || (label & -label) != edges.weight) return nobody;
    const bool is_left = (label & 2 * edges.weight) == 0 && label + edges.weight <= members_;
    if (is_left == edges.right) return nobody;
    return is_left ? label + edges.weight : label - edges.weight;
  }

  [[nodiscard]] Move move(const Edges& edges, Rank member, bool upward) const {
    if (edges.piece.count == 0) return {};
    const Rank label = label_of(edges.tree, member);
    const Rank above = parent_along(edges, label);
    const Rank below = edges.right ? label + edges.weight : label - edges.weight;
    const Rank parent = above == nobody ? nobody : member_of(edges.tree, above);
    const Rank child = parent_along(edges, below) == label ? member_of(edges.tree, below) : nobody;
    return upward ? Move{parent, child, edges.piece, Arrival::reduce_right}
                  : Move{child, parent, edges.piece};
  }

  [[nodiscard]] Stride senders(const Edges& edges, bool upward) const {
    // With odd P the second tree's last leaf wraps round to member 0, out of step with the others.
    if (upward && edges.weight == 1 && edges.tree == 1 && members_ % 2 == 1) return {};
    const Rank stride = 2 * edges.weight;
    const Rank lowest_label = upward ? edges.weight : stride;
    return {member_of(edges.tree, lowest_label) % stride, stride};
  }

  Rank members_;
  int height_;
  Range whole_;
  Elements segment_;
  std::int64_t segments_;
};

}  // namespace

/// NCCL's tree and UCC's dbt: logarithmic depth at the full rate of the links.
Schedule allreduce_double_binary_tree(const Problem& problem) {
  const TwinTrees trees(problem);
  return Schedule{problem}.then(trees.pipeline(true)).then(trees.pipeline(false));
}

Schedule reduce_double_binary_tree(const Problem& problem) {
  const TwinTrees trees(problem);
  const RankMap map =
      rotated(wrap(problem.root - trees.top_of(0), problem.ranks()), problem.ranks());
  Schedule schedule{problem};
  schedule.then(trees.pipeline(true), map);
  if (const Rank other_top = map(0, trees.top_of(1));
      other_top != problem.root && trees.half(1).count > 0) {
    schedule.phases.push_back(one_message(other_top, problem.root, trees.half(1)));
  }
  return schedule;
}

}  // namespace collcast::algorithms
