#pragma once

#include <string>

#include "collectives/forecast/sweep.hpp"
#include "models/files/json.hpp"

// Forecasts for GPUs, in the terms of nccl-tests.
namespace collcast::cli {

/// Adds `protocol`, `whole_bytes`, `algbw_gbytes` and `busbw_gbytes` to a forecast for GPUs.
void add_gpu_keys(Json& json, Collective collective, const SweepPoint& point,
                  const Forecast& forecast);

/// The headings of `gpu_cells`; none unless the point's forecasts are for GPUs.
std::vector<std::string> gpu_headings(const SweepPoint& point);
/// As many cells as that.
std::vector<std::string> gpu_cells(Collective collective, const SweepPoint& point,
                                   const Forecast& forecast);

/// A line on the size that nccl-tests would print for the point; empty where that is ours.
std::string whole_size_line(Collective collective, const SweepPoint& point);

}  // namespace collcast::cli
