#pragma once

#include "advice/diagnosis/diagnosis.hpp"

namespace collcast::diagnosis {

/// What a job's log says in words is wrong with it, whatever its times are. The fault has its
/// evidence, cause and remedy, and no rows.
std::optional<Fault> stated_fault(const Measurement& job);

/// NCCL says that it sends between nodes over TCP. That is a fault unless there is no other
/// network.
std::optional<Fault> stated_tcp(const Measurement& job);

/// Such as `16 ranks on 2 nodes`.
std::string describe_job(const Measurement& job);

}  // namespace collcast::diagnosis
