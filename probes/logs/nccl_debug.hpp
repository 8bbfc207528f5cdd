#pragma once

#include <set>

#include "probes/logs/job.hpp"

namespace collcast {

/// What NCCL's own lines, under `NCCL_DEBUG=INFO`, say of one job.
class NcclDebug {
 public:
  void read(std::string_view line);
  /// Adds the algorithm, protocol, channels, NICs and network of a row of `whole_bytes`.
  void describe(Measurement& row, Bytes whole_bytes) const;

  std::string library;
  JobLayout layout;   ///< Of one communicator.
  Settings settings;  ///< That NCCL found in its environment.

 private:
  struct Call {
    std::string algorithm;
    std::string protocol;
    std::optional<int> channels;
  };

  void read_call(const std::vector<std::string_view>& words, std::size_t at);

  std::map<Bytes, Call> by_block_;  ///< Since 2.24 a call is logged by one rank's block.
  std::map<Bytes, Call> by_whole_;
  std::optional<int> channels_;
  std::optional<int> nics_found_;
  std::set<std::string_view> nics_used_;
  std::string network_;
  bool denies_gpudirect_ = false;  ///< For some NIC and GPU, which others may make up for.
  bool offers_gpudirect_ = false;
  bool uses_gpudirect_ = false;
};

/// Keeps those that are NCCL's, and takes the algorithm and protocol that they force.
void describe_nccl_settings(Measurement& row, Settings settings);

/// As nccl-tests prints it.
std::optional<Datatype> nccl_datatype(std::string_view word);

}  // namespace collcast
