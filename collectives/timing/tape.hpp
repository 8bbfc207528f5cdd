#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "collectives/timing/timing.hpp"

namespace collcast {

/// A moment, and the place on the tape that says which costs led to it.
/// It is packed to save memory, so give a reference, such as std::max takes, a copy of `us`.
struct [[gnu::packed, gnu::aligned(4)]] Clock {
  double us = 0;
  std::uint32_t entry = 0;
};

struct Cost {
  double us = 0;
  std::uint32_t term = 0;
};

inline Clock later(const Clock& one, const Clock& other) { return other.us > one.us ? other : one; }

/// Picoseconds, so that rounding does not break the ties that whole nanoseconds would give.
inline double ticks(const Clock& clock) { return std::round(clock.us * 1e6); }

/// Records how each clock was reached, so that one backward pass gives every sensitivity.
class Tape {
 public:
  enum class Mode : std::uint8_t {
    off,
    shared,    ///< Like ranks share entries, which keeps the tape short.
    separate,  ///< Each entry belongs to one event.
  };

  explicit Tape(Mode mode) : mode_(mode) {
    // Enough for a small forecast, which would otherwise spend its time growing these.
    constexpr std::size_t few = 32;
    entries_.reserve(2 * few);
    entries_.emplace_back();
    if (mode != Mode::off) terms_.reserve(few);
  }

  Cost add_term(const Term& term, double us) {
    if (mode_ == Mode::off || us == 0) return {us, 0};
    terms_.emplace_back(term, 1);
    return {us, static_cast<std::uint32_t>(terms_.size() - 1)};
  }
  /// A cost that pays the term of `cost` so many times.
  Cost multiplied(const Cost& cost, double times);

  Clock after(const Clock& clock, const Cost& cost, double count = 1) {
    const double us = cost.us * count;
    if (mode_ == Mode::off || us == 0) return {clock.us + us, clock.entry};
    return {clock.us + us, record({clock.entry, cost.term, static_cast<float>(count)})};
  }

  /// later(floor, after(clock, cost)), recording only what wins.
  Clock at_least(const Clock& floor, const Clock& clock, const Cost& cost) {
    return clock.us + cost.us > floor.us ? after(clock, cost) : floor;
  }

  /// clock + factor × (to - from)
  Clock extend(const Clock& clock, const Clock& from, const Clock& to, double factor = 1);

  /// The timing of ranks that finish at `slowest` at the latest, and at the mean of `finishes`.
  [[nodiscard]] Timing summarise(const Clock& slowest, std::span<const Clock> finishes) const;

  /// The sum of the clocks, each times its weight.
  Clock blend(std::span<const Clock> clocks, std::span<const double> weights);

  /// Once the tape is long, drops what none of the clocks that `each_live(visit)` offers depends
  /// on.
  void forget_unused(const std::function<void(const std::function<void(Clock&)>&)>& each_live);

  /// Marks the entries on the way to `clock`.
  [[nodiscard]] std::vector<bool> path_to(const Clock& clock) const;

 private:
  struct Entry {
    std::uint32_t previous = 0;
    std::uint32_t term = 0;  ///< Or, with `stretch_bit`, an index into `stretches_`.
    float count = 0;

    bool operator==(const Entry&) const = default;
  };
  struct Stretch {
    std::uint32_t from;
    std::uint32_t to;
    double factor;
  };
  static constexpr std::uint32_t stretch_bit = 1U << 31;

  std::uint32_t record(const Entry& entry) {
    std::uint32_t& recent = recent_[(entry.previous * 7 + entry.term * 40503U) % recent_.size()];
    if (mode_ == Mode::shared && entries_[recent] == entry) return recent;
    recent = static_cast<std::uint32_t>(entries_.size());
    entries_.push_back(entry);
    return recent;
  }

  /// Pushes the `weights` of entries back to the terms.
  [[nodiscard]] std::vector<double> term_weights(std::vector<double> weights) const;

  Mode mode_;
  std::vector<std::pair<Term, double>> terms_;  ///< With the times that a cost pays it.
  std::vector<Entry> entries_;
  std::vector<Stretch> stretches_;
  std::array<std::uint32_t, 1024> recent_{};
  std::size_t crowded_size_ = 1 << 20;
};

}  // namespace collcast
