#include "collectives/algorithms/patterns.hpp"

namespace collcast {
namespace {

/// One step in which the members of one parity send to the other of their pair.
Steps within_pairs(Rank pairs, Rank sender_parity, std::function<Range(Rank)> range_for,
                   Arrival arrival) {
  return {.members = 2 * pairs,
          .steps = 1,
          .move =
              [=, range_for = std::move(range_for)](std::int64_t, Rank, Rank rank) {
                if (rank % 2 != sender_parity) return Move{.from = rank ^ 1};
                return Move{.to = rank ^ 1, .sent = range_for(rank ^ 1), .arrival = arrival};
              },
          .takes_scratch = false};
}

/// How many members a k-nomial subtree would have in a full tree.
std::int64_t knomial_span(Rank member, Rank members, int radix) {
  if (member == 0) return members;
  if (radix == 2) return member & -member;
  std::int64_t span = 1;
  for (; member % radix == 0; member /= radix) span *= radix;
  return span;
}

/// For a subtree that holds every member at a multiple of `stride` after its top.
std::int64_t strided_kind(Rank top, Rank stride, Rank members) {
  return std::int64_t{stride} << 32 | ceil_div(members - top, stride);
}

}  // namespace

Elements segment_length(const Problem& problem) {
  const Bytes width = width_of(problem.datatype);
  if (problem.segment_bytes < width || problem.segment_bytes >= problem.bytes()) return 0;
  return problem.segment_bytes / width + (problem.segment_bytes % width > width / 2 ? 1 : 0);
}

int radix_of(const Problem& problem) {
  return problem.fanout.value_or(0) >= 2 ? problem.fanout.value_or(0) : 4;
}

RankMap rotated(Rank root, Rank ranks) {
  if (root == 0) return {};
  return {1,
          [=](Rank, Rank member) { return member + root - (member + root < ranks ? 0 : ranks); }};
}

Phase one_message(Rank from, Rank to, const Range& range) {
  return {within_pairs(
              1, 0, [=](Rank) { return range; }, Arrival::keep),
          {1, [=](Rank, Rank member) { return member == 0 ? from : to; }}};
}

Phase local_copy_at(Rank rank, Elements count) {
  return {LocalCopy{1, count}, {1, [=](Rank, Rank) { return rank; }}};
}

Steps ring_steps(Rank members, std::int64_t steps, std::function<Range(std::int64_t, Rank)> block,
                 SizeBounds sizes, Arrival arrival) {
  return {.members = members,
          .steps = steps,
          .move =
              [=, block = std::move(block)](std::int64_t step, Rank, Rank member) {
                return Move{member + 1 == members ? 0 : member + 1,
                            (member == 0 ? members : member) - 1, block(step, member), arrival};
              },
          .symmetry = Symmetry{.ring = true, .sizes = [=](std::int64_t) { return sizes; }}};
}

Steps shift_steps(Rank members, std::int64_t steps, std::function<Rank(std::int64_t)> offset,
                  std::function<Range(std::int64_t, Rank)> sent) {
  return {.members = members,
          .steps = steps,
          .move =
              [members, offset = std::move(offset), sent = std::move(sent)](std::int64_t step, Rank,
                                                                            Rank member) {
                const Rank distance = offset(step);
                return Move{wrap(member + distance, members), wrap(member - distance, members),
                            sent(step, member)};
              },
          .symmetry = Symmetry{}};
}

Steps doubling_steps(Rank members, std::function<Range(int, Rank)> sent, bool reduces) {
  return {.members = members,
          .steps = log2_floor(members),
          .move =
              [reduces, sent = std::move(sent)](std::int64_t step, Rank, Rank member) {
                const Rank partner = member ^ (1 << step);
                const Arrival side =
                    member < partner ? Arrival::reduce_left : Arrival::reduce_right;
                return Move{partner, partner, sent(static_cast<int>(step), member),
                            reduces ? side : Arrival::keep};
              },
          .symmetry = Symmetry{.radix = 2}};
}

RankMap Fold::map() const {
  if (extra == 0) return {};
  return {1, [fold = *this](Rank, Rank survivor) { return fold.rank_of(survivor); }};
}

Steps Fold::hand_in(const Range& range, Arrival arrival) const {
  return within_pairs(
      extra, 1 - kept, [=](Rank) { return range; }, arrival);
}

Steps Fold::hand_back(std::function<Range(Rank)> range) const {
  return within_pairs(extra, kept, std::move(range), Arrival::keep);
}

TreeShape star_tree(Rank members, Rank top, Rank count, std::function<Rank(Rank)> order) {
  return {members, top, [=, order = std::move(order)](Rank member, std::vector<Rank>& children) {
            for (Rank index = 0; member == top && index < count; ++index)
              children.push_back(order(index));
          }};
}

TreeShape star_tree(Rank members) {
  return star_tree(members, 0, members - 1, [](Rank index) { return index + 1; });
}

TreeShape chain_tree(Rank members, int chains) {
  constexpr int most_chains = 32;
  chains = std::clamp(chains, 1, std::max(1, std::min(most_chains, members - 1)));
  std::vector<Rank> heads;
  for (int chain = 0; chain < chains && members > 1; ++chain) {
    heads.push_back(static_cast<Rank>(part_of({1, members - 1}, chains, chain).first));
  }
  return {members, 0, [=](Rank member, std::vector<Rank>& children) {
            if (member == 0) {
              children.insert(children.end(), heads.begin(), heads.end());
            } else if (member + 1 < members && !std::ranges::binary_search(heads, member + 1)) {
              children.push_back(member + 1);
            }
          }};
}

TreeShape binary_tree(Rank members) {
  const auto width_at = [](Rank member) { return power_of_two_floor(member + 1); };
  return {
      .members = members,
      .children =
          [=](Rank member, std::vector<Rank>& children) {
            for (const Rank child : {member + width_at(member), member + 2 * width_at(member)}) {
              if (child < members) children.push_back(child);
            }
          },
      .subtree_kind = [=](Rank member) { return strided_kind(member, width_at(member), members); }};
}

TreeShape in_order_binary_tree(Rank members) {
  const auto run_topped_by = [=](Rank member) {
    Range run{0, members};
    while (member != run.first + run.count - 1) {
      const Elements lower = run.count / 2;
      run = member < run.first + lower ? Range{run.first, lower}
                                       : Range{run.first + lower, run.count - lower - 1};
    }
    return run;
  };
  return {members, members - 1,
          [=](Rank member, std::vector<Rank>& children) {
            const Range run = run_topped_by(member);
            if (run.count > 2) children.push_back(member - 1);
            if (run.count > 1) children.push_back(static_cast<Rank>(run.first + run.count / 2 - 1));
          },
          [=](Rank member) { return static_cast<Rank>(run_topped_by(member).count); }};
}

TreeShape knomial_tree(Rank members, int radix, bool largest_first) {
  const auto size_of = [=](Rank member) {
    return static_cast<Rank>(
        std::min<std::int64_t>(knomial_span(member, members, radix), members - member));
  };
  return {members, 0,
          [=](Rank member, std::vector<Rank>& children) {
            const Rank size = size_of(member);
            const auto begin = static_cast<std::ptrdiff_t>(children.size());
            for (std::int64_t weight = 1; weight < size; weight *= radix) {
              const auto level = static_cast<std::ptrdiff_t>(children.size());
              for (int digit = 1; digit < radix && digit * weight < size; ++digit) {
                children.push_back(static_cast<Rank>(member + digit * weight));
              }
              if (largest_first)
                std::rotate(children.begin() + begin, children.begin() + level, children.end());
            }
          },
          size_of};
}

TreeShape high_bit_binomial_tree(Rank members) {
  const auto first_bit = [](Rank member) {
    return member == 0 ? 1 : 2 * power_of_two_floor(member);
  };
  return {.members = members,
          .children =
              [=](Rank member, std::vector<Rank>& children) {
                for (Rank bit = first_bit(member); member + bit < members; bit *= 2)
                  children.push_back(member + bit);
              },
          .subtree_kind =
              [=](Rank member) { return strided_kind(member, first_bit(member), members); }};
}

Tree reduce_up(TreeShape shape, const Range& whole, Elements segment) {
  return {.shape = std::move(shape),
          .payload = [=](Rank) { return whole; },
          .segment = segment,
          .arrival = Arrival::reduce_left,
          .has_even_payloads = true};
}

Tree broadcast_down(TreeShape shape, const Range& whole, Elements segment) {
  return {.shape = std::move(shape),
          .upward = false,
          .payload = [=](Rank) { return whole; },
          .segment = segment,
          .blocking_sends = false,
          .has_even_payloads = true};
}

}  // namespace collcast
