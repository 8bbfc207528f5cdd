#include "advice/transports/transport.hpp"

#include <fmt/format.h>

#include <cmath>

#include "collectives/schedule/programs.hpp"
#include "models/cost.hpp"

namespace collcast {
namespace {

using Talk = std::function<void(Rank member, Rank peer)>;

/// Calls `talk` for each member that `is_wanted`, with each of its peers.
void list_peers(const Phase& phase, const std::function<bool(Rank)>& is_wanted, const Talk& talk) {
  const auto* const steps = std::get_if<Steps>(&phase.rule);
  std::vector<Rank> children;
  for (Rank member = 0; member < phase.members(); ++member) {
    if (const auto* const tree = std::get_if<Tree>(&phase.rule)) {
      children.clear();
      tree->shape.children(member, children);
      for (const Rank child : children) {
        if (is_wanted(member)) talk(member, child);
        if (is_wanted(child)) talk(child, member);
      }
    }
    if (!is_wanted(member)) continue;
    if (const auto* const listed = std::get_if<Explicit>(&phase.rule)) {
      Program program;
      listed->write(member, program);
      for (const Operation& operation : program) talk(member, operation.peer);
    }
    const std::int64_t count = steps == nullptr                           ? 0
                               : steps->symmetry && steps->symmetry->ring ? 1
                                                                          : steps->steps;
    for (std::int64_t step = 0; step < count; ++step) {
      for (Rank lane = 0; lane < steps->lanes_in(step); ++lane) {
        const Move move = steps->move(step, lane, member);
        talk(member, move.to);
        talk(member, move.from);
      }
    }
  }
}

}  // namespace

ProviderAdvice choose_provider(const ConnectionFacts& facts) {
  if (facts.rxm_ran_out) return {Provider::psm3, "RxM has already run out of queue pairs"};
  if (facts.observed >= facts.limit)
    return {Provider::psm3, "the observed queue pairs do not fit the limit"};
  if (facts.set_up_dominates)
    return {Provider::psm3, "the job is short, so setting up connections would dominate it"};
  if (facts.observed) return {Provider::rxm, "the observed queue pairs fit the limit"};
  if (facts.worst_case() < facts.limit)
    return {Provider::rxm, "even the worst case fits the limit"};
  return {Provider::psm3,
          "a program that connects all pairs of ranks would pass the limit, so this is the safe "
          "choice; few programs do, so RxM is worth a trial"};
}

std::int64_t queue_pairs_of(const std::vector<Schedule>& schedules, Rank node) {
  if (schedules.empty()) return 0;
  const Layout& layout = schedules[0].problem.layout;
  const std::int64_t pairs = std::int64_t{layout.ranks} * layout.ranks_per_node;
  if (pairs > max_counted_pairs)
    throw Error(fmt::format(
        "ranks × ranks per node is above the limit of {} for counting an algorithm's queue pairs",
        max_counted_pairs));
  std::vector<bool> connected(static_cast<std::size_t>(pairs));
  for (const Schedule& schedule : schedules) {
    for (const Phase& phase : schedule.phases) {
      for (Rank group = 0; group < phase.map.groups; ++group) {
        const auto is_here = [&](Rank member) {
          return phase.map(group, member) < layout.ranks &&
                 layout.node_of(phase.map(group, member)) == node;
        };
        list_peers(phase, is_here, [&](Rank member, Rank peer) {
          if (peer == nobody || is_here(peer) || phase.map(group, peer) >= layout.ranks) return;
          connected[static_cast<std::size_t>(layout.core_of(phase.map(group, member))) *
                        layout.ranks +
                    phase.map(group, peer)] = true;
        });
      }
    }
  }
  return std::ranges::count(connected, true);
}

std::optional<Bytes> suggested_eager_limit(const Machine& machine) {
  const std::size_t level = machine.level_or_nearest(inter_node);
  const Bytes limit = machine.levels[level].eager_limit_bytes.value_or(0);
  if (limit < 4 || limit > max_bytes / 4 ||
      machine.provenance.is_assumed(machine.levels[level].name + ".one_way"))
    return std::nullopt;
  const auto line_through = [&](Bytes low, Bytes high) {
    const auto at = [&](Bytes bytes) {
      return message_cost(machine, machine.best_model(), level, bytes).one_way_us;
    };
    const double slope_us = (at(high) - at(low)) / static_cast<double>(high - low);
    return Segment{low, at(low) - slope_us * static_cast<double>(low), slope_us};
  };
  const Segment eager = line_through(limit / 4, limit);
  const Segment rendezvous = line_through(2 * limit, 4 * limit);
  const double crossing =
      (rendezvous.fixed_us - eager.fixed_us) / (eager.per_byte_us - rendezvous.per_byte_us);
  if (!(eager.per_byte_us > rendezvous.per_byte_us && crossing >= 1 &&
        crossing < 1024.0 * mebibyte))
    return std::nullopt;
  return std::llround(crossing);
}

std::vector<std::pair<std::string, std::string>> provider_settings(
    Provider provider, const ConnectionFacts& facts, std::optional<Bytes> eager_limit) {
  const auto limit_or = [&](Bytes usual) { return std::to_string(eager_limit.value_or(usual)); };
  if (provider == Provider::rxm) {
    // Up to the SAR limit RxM needs no handshake, so that is its eager threshold.
    return {{"FI_PROVIDER", "verbs;ofi_rxm"},
            {"FI_VERBS_INLINE_SIZE", "39"},
            {"FI_OFI_RXM_BUFFER_SIZE", "4096"},
            {"FI_OFI_RXM_SAR_LIMIT", limit_or(2048 * mebibyte)},
            {"FI_UNIVERSE_SIZE", std::to_string(std::int64_t{facts.nodes} * facts.ranks_per_node)}};
  }
  if (provider == Provider::psm3) {
    return {{"FI_PROVIDER", "psm3"},
            {"PSM3_RDMA", "1"},
            {"PSM3_HAL", "verbs"},
            {"PSM3_MQ_RNDV_NIC_THRESH", limit_or(64 * kibibyte)},
            {"I_MPI_FABRICS", "shm:ofi"}};
  }
  // A list of the transports to use would have to name those of the GPUs, or hide their memory.
  return {{"OMPI_MCA_pml", "ucx"},
          {"UCX_TLS", "^tcp"},
          {"UCX_RNDV_THRESH", eager_limit ? limit_or(0) : "auto"}};
}

}  // namespace collcast
