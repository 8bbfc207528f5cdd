#pragma once

#include <string>

#include "models/cost.hpp"

// The cost of a message that stands for its copies in all of a GPU library's channels.
namespace collcast {

/// What such a term has for its level.
enum class Crossing : std::uint8_t { node, network, from_node_switch, from_network_switch };

/// For a term that has channels. `one_way` lasts until the receiver may pass the data on,
/// `send_gap` is the time for which it fills the channels, `network_link` its work on one rail, and
/// `latency` the rest. `call` starts the kernel. The kernels hide every other kind.
double channel_term_us(const Physics& physics, const Term& term);

/// The names under which `Provenances` know a GPU's costs.
constexpr const char* gpu_start = "gpu.start";
constexpr const char* gpu_within_node = "gpu.within_node";
constexpr const char* gpu_between_nodes = "gpu.between_nodes";

std::string channel_parameter(const Term& term);

}  // namespace collcast
