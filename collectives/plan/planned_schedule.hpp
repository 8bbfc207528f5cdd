#pragma once

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/plan/plan.hpp"
#include "collectives/plan/seating.hpp"

// What runs under a plan. The preloaded library, the forecasts and replay all ask here.
namespace collcast {

/// Why a call goes to the MPI library unchanged. Each is known alike on every rank.
enum class PassedOn : std::uint8_t {
  no_rule,
  by_rule,
  other_group,
  gpu,
  threads,
  order,
  own_operation,
  too_large,
  too_short,
  uneven_blocks,
  in_place,
  no_control,
  no_tag,
  faulty
};

std::string describe(PassedOn reason);

/// Why no plan may name it; nothing if one may.
std::optional<std::string> objection_to_planning(const Algorithm& entry);

/// `choice` resolved for a rule of a plan. Throws if it cannot serve that call.
Choice planned_choice(PlannedCall call, const Choice& choice);

/// A plan's algorithms have one form under every MPI library, and run on seats.
Problem as_planned(Problem problem);

/// Whether the schedule's messages and the memory that it needs are within the limits.
bool is_within_plan_limits(const Schedule& schedule);

/// The schedule of a blocking call, on the seats. `call` has the root's own number, and its layout
/// is not used.
std::variant<Schedule, PassedOn> planned_schedule(Call call, const Seating& seating,
                                                  const Choice& choice);

/// Why the library's controls may not be used for this non-blocking call; nothing if they may.
std::optional<PassedOn> objection_to_steering(const Call& call);

}  // namespace collcast
