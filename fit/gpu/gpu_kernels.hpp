#pragma once

#include <string>
#include <vector>

#include "models/machine.hpp"
#include "models/measurement.hpp"

// What a GPU library knew of its node, as far as its choices show it.
namespace collcast {

/// NCCL turns LL128 and NVLS off where a node's wiring does not suit them, which moves every switch
/// of its default, and a table of timings does not say. Takes them from the machine's GPU if the
/// timings fit clearly better without, and notes that in `assumed`.
void drop_unused_kernels(Machine& machine, const std::vector<Measurement>& rows,
                         std::vector<std::string>& assumed);

/// NCCL's choices also depend on its NICs' rate. Unless that was given, halves or doubles it while
/// the timings fit better, and records it as assumed.
void infer_nic_rate(Machine& machine, const std::vector<Measurement>& rows);

}  // namespace collcast
