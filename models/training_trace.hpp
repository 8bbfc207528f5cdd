#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/vocabulary.hpp"

// What one GPU did during some steps of a training job.
namespace collcast {

struct Period {
  double begin_us = 0;
  double end_us = 0;

  [[nodiscard]] double length_us() const { return end_us - begin_us; }
};

/// The ranks of a process group lie `stride` apart.
struct ProcessGroup {
  Rank ranks = 1;
  Rank stride = 1;

  auto operator<=>(const ProcessGroup&) const = default;
};

struct TrainingCallKind {
  /// A send or a receive is a `pingpong`. Nothing if the trace does not say what the kernel did.
  std::optional<Collective> collective;
  Bytes bytes = 0;  ///< One rank's vector or block.
  Datatype datatype = Datatype::int8;
  ProcessGroup group;

  auto operator<=>(const TrainingCallKind&) const = default;
};

/// One of NCCL's kernels.
struct TrainingCall {
  TrainingCallKind kind;
  Period time;
  std::int64_t stream = 0;
  /// The least that any traced rank spent in it. The rest of this rank's time was waiting.
  double least_us = 0;
  bool has_every_rank = false;  ///< All of its group were traced.
};

struct TrainingTrace {
  std::string source;
  Rank ranks = 1;
  Rank traced_ranks = 1;
  Rank visible_gpus = 0;            ///< To the process; 0 if unknown.
  std::vector<Period> steps;        ///< Ascending, and at least one.
  std::vector<Period> computing;    ///< Ascending, and apart from each other.
  std::vector<TrainingCall> calls;  ///< By their beginning.
  std::vector<std::string> warnings;
};

}  // namespace collcast
