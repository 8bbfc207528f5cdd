#pragma once

#include "collectives/tables/format.hpp"

// Reads the file of a tuner plug-in, for NCCL or RCCL.
namespace collcast::nccl {

bool is_tuner_file(std::string_view text);
RulesFile read_tuner_file(std::string_view text, const RulesQuestion& question);

}  // namespace collcast::nccl
