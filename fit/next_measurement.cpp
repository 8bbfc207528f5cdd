#include "fit/next_measurement.hpp"

#include <fmt/format.h>

#include "collectives/forecast/forecaster.hpp"
#include "collectives/forecast/interval.hpp"
#include "fit/refinement/refine.hpp"

namespace collcast {
namespace {

constexpr std::array<Bytes, 3> typical_sizes = {8, 16 * kibibyte, mebibyte};
constexpr Rank growth_in_nodes = 4;

/// Adds each part of one forecast's variance to the measurement that would remove it.
void blame(const Machine& machine, const Request& request,
           std::map<std::string, double>& variances) {
  const Forecaster forecaster(machine, Model::sendrecv);
  const std::optional<PricedCall> priced =
      forecaster.price(forecaster.problem_for(request), {}, rough_effort);
  if (!priced) return;
  const Forecast forecast = forecaster.forecast(*priced, Statistic::max);
  if (forecast.basis <= Basis::between) return;
  const std::string call =
      fmt::format("time {} on {} ranks, {} to a node, from {} to {}", name_of(request.collective),
                  request.ranks, request.ppn, format_bytes(typical_sizes.front()),
                  format_bytes(typical_sizes.back()));
  variances[call] += std::pow(forecast.error->model_deviation, 2) +
                     std::pow(forecast.error->extrapolation_deviation, 2);
  for (const auto& [name, share] :
       parameter_shares(machine, Model::sendrecv, priced->timing, Statistic::max)) {
    if (const Provenance* const provenance = machine.provenance.of(name))
      variances[how_to_measure(Parameter::named(name))] +=
          std::pow(share * provenance->uncertainty, 2);
  }
}

}  // namespace

std::string how_to_measure(const Parameter& parameter) {
  using enum Parameter::Kind;
  if (parameter.level == inter_node)
    return "run `collcast probe` with one rank on each of two nodes";
  if (parameter.kind == node_link || parameter.kind == node_memory)
    return "run `collcast probe` on two full nodes";
  if (parameter.kind == network_link || parameter.kind == hop)
    return "time Allreduce by recursive doubling at two job sizes";
  if (parameter.kind == in_network) return "time Allreduce with offload on";
  return "run `collcast probe` on one full node";
}

std::string most_helpful_measurement(const Machine& machine) {
  const MeasuredRange range = machine.evidence.measured.value_or(MeasuredRange{});
  const Collective collective = machine.evidence.anchors
                                    ? machine.evidence.anchors->collectives.front().collective
                                    : Collective::allreduce;
  std::map<std::string, double> variances;
  for (const Rank growth : {Rank{1}, growth_in_nodes}) {
    const std::int64_t ranks = std::int64_t{growth} * range.max_nodes * range.max_ranks_per_node;
    if (ranks < 2 || ranks > max_ranks) continue;
    for (const Bytes bytes : typical_sizes) {
      blame(machine,
            {.collective = collective,
             .ranks = static_cast<Rank>(ranks),
             .ppn = range.max_ranks_per_node,
             .bytes = collective == Collective::barrier ? 0 : bytes},
            variances);
    }
  }
  if (variances.empty()) return "";
  return std::ranges::max_element(variances, {}, [](const auto& each) { return each.second; })
      ->first;
}

}  // namespace collcast
