#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/patterns.hpp"

namespace collcast::algorithms {
namespace {

/// The largest power of k among the ranks, whose members are numbered by their digits.
class RadixCore {
 public:
  explicit RadixCore(const Problem& problem)
      : ranks_(problem.ranks()),
        radix_(std::max(2, std::min(radix_of(problem), ranks_))),
        whole_{0, problem.count} {
    for (; size_ <= ranks_ / radix_; size_ *= radix_) weights_.push_back(size_);
  }

  /// The ranks beyond the core send their vectors to the member with the same remainder, or get the
  /// result.
  [[nodiscard]] Steps outsiders(bool inward) const {
    if (size_ == ranks_) return {};
    return {.members = ranks_,
            .steps = 1,
            .move =
                [*this, inward](std::int64_t, Rank lane, Rank rank) {
                  const Rank shift = (lane + 1) * size_;
                  const Rank outer = rank < size_ && rank + shift < ranks_ ? rank + shift : nobody;
                  const Rank inner = rank / size_ == lane + 1 ? rank - shift : nobody;
                  return inward ? Move{inner, outer, whole_, Arrival::reduce_right}
                                : Move{outer, inner, whole_};
                },
            .lanes = [lanes = (ranks_ - 1) / size_](std::int64_t) { return lanes; },
            .senders =
                [size = size_, inward](std::int64_t, Rank lane) {
                  const Rank first = inward ? (lane + 1) * size : 0;
                  return Stride{first, 1, first + size};
                },
            .takes_scratch = false};
  }

  enum class Share : std::uint8_t { whole, receivers_window, own_window };

  /// For each digit in turn, every member talks to the k-1 that differ from it there.
  [[nodiscard]] Steps exchange(Share share) const {
    return {.members = size_,
            .steps = digits(),
            .move =
                [*this, share](std::int64_t step, Rank lane, Rank member) {
                  const int digit = digit_in(step, share);
                  const Rank to = turned(member, digit, lane + 1);
                  const Range sent =
                      share == Share::whole
                          ? whole_
                          : window(digit + 1, share == Share::own_window ? member : to);
                  return Move{to, turned(member, digit, radix_ - lane - 1), sent,
                              share == Share::own_window ? Arrival::keep : Arrival::reduce_right};
                },
            .lanes = [lanes = radix_ - 1](std::int64_t) { return lanes; },
            .symmetry =
                Symmetry{.radix = radix_, .sizes = [*this, share](std::int64_t step) {
                           const Elements parts =
                               share == Share::whole
                                   ? 1
                                   : Elements{weights_[digit_in(step, share)]} * radix_;
                           return SizeBounds{whole_.count / parts, ceil_div(whole_.count, parts)};
                         }}};
  }

  /// Collects the windows at member 0, highest digit first.
  [[nodiscard]] Steps gather() const {
    return {.members = size_,
            .steps = digits(),
            .move =
                [*this](std::int64_t step, Rank lane, Rank member) {
                  const int digit = digit_in(step, Share::own_window);
                  const Rank shift = (lane + 1) * weights_[digit];
                  if (member < weights_[digit]) return Move{.from = member + shift};
                  if (member / weights_[digit] != lane + 1) return Move{};
                  return Move{.to = member - shift, .sent = window(digit + 1, member)};
                },
            .lanes = [lanes = radix_ - 1](std::int64_t) { return lanes; },
            .senders =
                [*this](std::int64_t step, Rank lane) {
                  const Rank weight = weights_[digit_in(step, Share::own_window)];
                  return Stride{(lane + 1) * weight, 1, (lane + 2) * weight};
                }};
  }

 private:
  [[nodiscard]] int digits() const { return static_cast<int>(weights_.size()); }
  [[nodiscard]] int digit_in(std::int64_t step, Share share) const {
    return static_cast<int>(share == Share::own_window ? digits() - 1 - step : step);
  }
  [[nodiscard]] Rank turned(Rank member, int digit, int by) const {
    const Rank value = member / weights_[digit] % radix_;
    return member + (value + by < radix_ ? by : by - radix_) * weights_[digit];
  }
  [[nodiscard]] Range window(int splits, Rank member) const {
    Range range = whole_;
    for (int digit = 0; digit < splits; ++digit, member /= radix_)
      range = part_of(range, radix_, member % radix_);
    return range;
  }

  Rank ranks_;
  int radix_;
  Range whole_;
  Rank size_ = 1;
  std::vector<Rank> weights_;
};

}  // namespace

/// Recursive doubling with k-1 partners a step: fewer steps, more data.
Schedule allreduce_recursive_multiplying(const Problem& problem) {
  const RadixCore core(problem);
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.count})
      .then(core.outsiders(true))
      .then(core.exchange(RadixCore::Share::whole))
      .then(core.outsiders(false));
}

/// Rabenseifner's algorithm with k-1 partners a step.
Schedule allreduce_k_reduce_scatter_allgather(const Problem& problem) {
  const RadixCore core(problem);
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.count})
      .then(core.outsiders(true))
      .then(core.exchange(RadixCore::Share::receivers_window))
      .then(core.exchange(RadixCore::Share::own_window))
      .then(core.outsiders(false));
}

Schedule reduce_k_reduce_scatter_gather(const Problem& problem) {
  const RadixCore core(problem);
  const RankMap map = rotated(problem.root, problem.ranks());
  return Schedule{problem}
      .then(LocalCopy{problem.ranks(), problem.count, true})
      .then(core.outsiders(true), map)
      .then(core.exchange(RadixCore::Share::receivers_window), map)
      .then(core.gather(), map);
}

}  // namespace collcast::algorithms
