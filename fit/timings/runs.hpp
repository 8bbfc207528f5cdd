#pragma once

#include "fit/fit.hpp"

namespace collcast {

/// The library under a name such as `PICO over Open MPI 4.1.6`; empty if it was not recorded.
std::string underlying_library(const Measurement& row);

/// The rows whose time could be real. Says what it leaves out.
std::vector<Measurement> possible_rows(const MeasurementSet& set,
                                       std::vector<std::string>& warnings);

/// Keeps the rows that can be fitted together: one library, transport, kind of buffer and kind of
/// call, and ping-pongs that agree with each other. Says what it leaves out.
std::vector<Measurement> like_runs(const std::vector<Measurement>& rows, const FitOptions& options,
                                   std::vector<std::string>& warnings);

}  // namespace collcast
