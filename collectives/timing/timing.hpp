#pragma once

#include <optional>
#include <vector>

#include "collectives/schedule/schedule.hpp"
#include "models/cost.hpp"

namespace collcast {

/// How often a term is paid: the derivative of each finish time with respect to the term's cost.
struct Sensitivity {
  Term term;
  double slowest = 0;
  double mean = 0;

  [[nodiscard]] double weight(Statistic statistic) const {
    return statistic == Statistic::max ? slowest : mean;
  }
};

/// When the ranks finish, if all start together.
struct Timing {
  double slowest_us = 0;
  double mean_us = 0;
  std::vector<Sensitivity> sensitivities;
  Method method = Method::reference;
  /// The most by which the times differ from the reference simulator's, as a fraction of them.
  double error_bound = 0;

  [[nodiscard]] double time_us(Statistic statistic) const {
    return statistic == Statistic::max ? slowest_us : mean_us;
  }
};

/// How much work one forecast may take, in messages.
struct Effort {
  double simulated = 1 << 15;  ///< Up to here, the reference replaces an estimate.
  double swept = 1 << 25;      ///< Up to here, a fast path visits every message.
  bool sensitivities = true;
};

/// A stretch of one endpoint's time, or a message in flight.
struct Span {
  enum class Activity : std::uint8_t { transfer, reduce, copy, compute };
  Activity activity = Activity::transfer;
  Rank rank = 0;
  Rank peer = nobody;  ///< A transfer's receiver.
  Bytes bytes = 0;
  double begin_us = 0;
  double end_us = 0;
  bool critical = false;
};

/// The reference simulator, which defines the answer. Throws above `max_listed_messages`.
Timing simulate(const Physics& physics, Model model, const Schedule& schedule,
                std::vector<Span>* timeline = nullptr);

/// The fast paths alone. Nothing if some phase has none, or needs more than `effort.swept`.
std::optional<Timing> evaluate_fast(const Physics& physics, Model model, const Schedule& schedule,
                                    const Effort& effort = {});

/// The best answer that `effort` allows; nothing if the schedule is too costly to price.
std::optional<Timing> evaluate(const Physics& physics, Model model, const Schedule& schedule,
                               const Effort& effort = {});

}  // namespace collcast
