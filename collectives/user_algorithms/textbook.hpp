#pragma once

#include <optional>

#include "collectives/schedule/schedule.hpp"

namespace collcast {

/// What multiplies α, β and γ in a schedule's textbook cost, each on the path where it is largest.
struct TextbookCost {
  double steps = 0;
  double sent_bytes = 0;
  double reduced_bytes = 0;
};

/// Nothing if the schedule has switches, or is too costly to price.
std::optional<TextbookCost> textbook_cost(const Schedule& schedule);

}  // namespace collcast
