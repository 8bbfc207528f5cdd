#include "collectives/algorithms/gpu_catalogue.hpp"

#include "collectives/libraries/implementation.hpp"
#include "models/gpu.hpp"

namespace collcast {
namespace {

bool has_gpu_algorithms(const Problem& problem) {
  const std::vector<Algorithm>& own = implementation_of(problem.library).gpu_algorithms();
  return std::ranges::count(own, problem.collective, &Algorithm::collective) > 0;
}

}  // namespace

std::shared_ptr<const GpuNode> gpus_for(const Physics& physics, const Problem& problem) {
  return has_gpu_algorithms(problem) ? gpu_node_of(physics) : nullptr;
}

Problem on_any_gpus(Problem problem) {
  if (has_gpu_algorithms(problem))
    problem.gpus = std::make_shared<const GpuNode>(GpuNode{.switches = InNetwork{}});
  return problem;
}

const std::vector<Algorithm>& algorithms_for(const Problem& problem) {
  return problem.gpus ? implementation_of(problem.library).gpu_algorithms() : catalogue();
}

std::vector<std::string> gpu_caveats(const Problem& problem) {
  if (!problem.gpus) return {};
  std::vector<std::string> caveats;
  const Rank gpus = problem.layout.ranks_per_node;
  const std::string full = std::to_string(problem.gpus->design.per_node);
  if (gpus > problem.gpus->design.per_node) {
    caveats.push_back("a node has " + full + " GPUs, so " + std::to_string(gpus) +
                      " are priced as one larger node, with no more NICs");
  } else if (gpus == 1 && problem.layout.groups == 1 && problem.ranks() > 1 &&
             problem.gpus->design.per_node > 1) {
    caveats.push_back("each GPU is in a node of its own; for full nodes, give --ppn " + full);
  }
  if (problem.collective == Collective::bcast || problem.collective == Collective::reduce) {
    caveats.push_back("this is one " + name_of(problem.collective) +
                      " from start to end; nccl-tests lets calls overlap, and shows less for "
                      "short ones");
  }
  return caveats;
}

}  // namespace collcast
