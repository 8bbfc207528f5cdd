#pragma once

#include "probes/logs/import.hpp"

// Other tools' profiles. `job` gives the ranks where they do not.
namespace collcast {

Profile read_mpip(std::string_view text, const std::string& source);
Profile read_ipm(std::string_view text, const std::string& source);
/// The table of `deepspeed.comm.log_summary()`.
Profile read_deepspeed(std::string_view text, const std::string& source, const ImportOptions& job);
/// The lines that NCCL prints under `NCCL_DEBUG_SUBSYS=COLL`.
Profile read_nccl_calls(std::string_view text, const std::string& source, const ImportOptions& job);

/// The call behind a name of torch.distributed, such as `_allgather_base`. A send or a receive is a
/// `pingpong`.
std::optional<Collective> torch_collective(std::string_view name);

}  // namespace collcast
