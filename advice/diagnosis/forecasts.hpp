#pragma once

#include "collectives/forecast/forecaster.hpp"
#include "models/measurement.hpp"

// What a machine says of a row.
namespace collcast::diagnosis {

struct Outlook {
  double time_us = 0;
  double factor = 1;  ///< One healthy time in a hundred is more than this far off.
};

/// Throws if the machine cannot forecast the row.
Outlook outlook_of(const Machine& machine, const Measurement& row, const std::string& algorithm);

/// In the machine's switches; nothing if they cannot serve the call, or would lose to the host.
std::optional<Outlook> offloaded(const Machine& machine, const Measurement& row);

/// Each algorithm that the row's library can be made to run, the fastest first. None if the machine
/// cannot price them.
std::vector<Forecast> library_forecasts(const Machine& machine, const Measurement& row);

/// Or of RCCL.
bool is_of_nccl(const Measurement& row);

/// The call of a row, in a library that is taken for the default one if it is unknown.
std::optional<Problem> problem_of(const Measurement& row);

/// What the row's library runs when asked for `algorithm`; nothing if that is not known.
std::optional<std::string> effective_algorithm(const Measurement& row, const std::string& algorithm,
                                               const Machine* machine = nullptr);

/// What runs in place of the row's forced algorithm; nothing if that itself does.
std::optional<std::string> fallback_of(const Measurement& row);

}  // namespace collcast::diagnosis
