#pragma once

#include "collectives/plan/plan.hpp"
#include "collectives/plan/seating.hpp"
#include "probes/profiler/steering/channel.hpp"

namespace collcast::profiler {

/// What all ranks of a job have agreed on, at the end of MPI_Init.
struct Agreement {
  Channel channel;
  Plan plan;
  std::vector<RankSite> sites;  ///< By rank in the world.
  // Each holds if it does on any rank.
  bool has_gpus = false;
  bool has_threads = false;
  bool prints_report = false;
  bool keeps_outcomes = false;
};

/// Ends the job with one message unless every rank comes, with the same sound plan for this job.
Agreement call_the_roll(const ProgramMpi& mpi, const std::string& plan_path);

/// Whether this process has a library loaded through which a buffer could be on a GPU.
bool has_gpu_runtime();

}  // namespace collcast::profiler
