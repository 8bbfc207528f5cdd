#pragma once

#include <algorithm>
#include <deque>
#include <limits>
#include <unordered_map>
#include <utility>

#include "collectives/timing/run/critical_path.hpp"
#include "collectives/timing/run/instruction.hpp"
#include "models/checksum.hpp"

namespace collcast {

/// A message from when either side first names it until both are done with it.
struct Flight {
  static constexpr std::uint32_t none = ~0U;
  static constexpr double unknown_us = std::numeric_limits<double>::infinity();

  Rank from = nobody;
  Rank to = nobody;
  std::uint32_t next = none;  ///< In its channel's queue.
  int holders = 0;
  std::int64_t senders_position = 0;
  std::uint64_t collective = 0;  ///< Its channel; 0 for the program's own messages.

  Passage passage;
  TracedCall call = TracedCall::send;
  bool is_sent = false;
  bool is_posted = false;
  bool needs_handshake = false;
  bool is_started = false;
  bool has_siblings = false;
  bool is_receiver_ready = false;  ///< Its library has answered the handshake.
  int resources_left = 0;
  double latency_us = 0;
  double burst_us = 0;  ///< What a slow link's burst spares it.
  /// For what share of its receiver's own sending the answer to its handshake waits, as in a swap.
  double queueing = 0;
  double posted_us = 0;
  double start_us = 0;
  double uncrowded_us = 0;  ///< Its arrival if it shared nothing but ports.
  double arrival_us = unknown_us;
  double released_us = unknown_us;
  CriticalPath path;
};

/// Keeps the flights, and matches sends with receives.
class Mailbox {
 public:
  Flight& operator[](std::uint32_t number) { return flights_[number]; }

  /// The oldest flight of the channel that lacks this side, or else a new one.
  std::uint32_t match(Rank from, Rank to, std::uint64_t channel, bool sends) {
    const std::uint64_t key =
        mix(channel, static_cast<std::uint64_t>(from) << 32 | static_cast<std::uint32_t>(to));
    const auto [place, is_new] = queues_.try_emplace(key);
    auto& [first, last] = place->second;
    if (!is_new && flights_[first].is_sent != sends) {
      const std::uint32_t number = std::exchange(first, flights_[first].next);
      if (number == last) queues_.erase(place);
      return number;
    }
    if (spare_.empty()) {
      spare_.push_back(static_cast<std::uint32_t>(flights_.size()));
      flights_.emplace_back();
    }
    const std::uint32_t number = spare_.back();
    spare_.pop_back();
    // The sender, the receiver and the wire each hold it.
    flights_[number] = {.from = from, .to = to, .holders = 3};
    (is_new ? first : flights_[last].next) = number;
    return last = number;
  }

  void release(std::uint32_t number) {
    if (--flights_[number].holders == 0) spare_.push_back(number);
  }

  /// Those that lack one side.
  [[nodiscard]] std::vector<std::uint32_t> unmatched() const {
    std::vector<std::uint32_t> numbers;
    for (const auto& [key, queue] : queues_) {
      for (std::uint32_t number = queue.first; number != Flight::none;
           number = flights_[number].next)
        numbers.push_back(number);
    }
    std::ranges::sort(numbers);
    return numbers;
  }

 private:
  std::deque<Flight> flights_;
  std::vector<std::uint32_t> spare_;
  std::unordered_map<std::uint64_t, std::pair<std::uint32_t, std::uint32_t>> queues_;
};

}  // namespace collcast
