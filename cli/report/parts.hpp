#pragma once

#include "cli/commands/command.hpp"
#include "collectives/forecast/sweep.hpp"
#include "models/measurement.hpp"

// The data of the report's views.
namespace collcast::cli {

/// Each level's models, over the ping-pongs among `rows`.
Json levels_data(const Machine& machine, const std::vector<Measurement>& rows);
/// Where each parameter came from.
Json parameters_data(const Machine& machine);
/// Where two machines of one name differ.
Json differences_data(const Machine& one, const Machine& other);
/// The timings of collectives that a fitted machine carries.
MeasurementSet fitted_timings(const Machine& machine);
/// Timings of collectives beside forecasts that were made without them; null if there are too few.
Json accuracy_data(const Machine& machine, const MeasurementSet& timings, const Request& request);

/// The sizes of the curves: every doubling, and that of the call.
std::vector<Bytes> curve_sizes(const Request& request);
Json curves_data(const Sweep& curves);
/// The winners up to the ranks of `curves`, and a little beyond. What only they assume, or
/// reach beyond, is added to `notes`.
Json winners_data(const Machine& machine, const Request& request, const Sweep& curves,
                  Reply& notes);
/// Of the call in `request`, by the algorithm of `forecast`. Throws if it is too large to draw.
Json timeline_data(const Machine& machine, const Request& request, const Forecast& forecast);

}  // namespace collcast::cli
