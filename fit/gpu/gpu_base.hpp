#pragma once

#include <optional>
#include <string>

#include "models/machine.hpp"
#include "models/measurement.hpp"

// Where the fit of a GPU library's timings starts.
namespace collcast {

/// The preset for the GPU that the timings name, or else a guess, which is noted in `assumed`.
/// Nothing unless most of them are of a GPU library.
std::optional<std::string> gpu_preset_for(const std::vector<Measurement>& rows,
                                          std::vector<std::string>& assumed);

/// Gives a machine with GPUs the NICs and the channels that the timings' logs show.
void adopt_logged_node(Machine& machine, const std::vector<Measurement>& rows);

/// A GPU library's kernels do not use the costs of MPI's messages, nor MPI the kernels'.
bool matters_to_library(const Machine& machine, const std::string& parameter);

/// By its name in a log. Such a card has no NVSwitch.
bool is_pcie_card(const std::string& gpu);

}  // namespace collcast
