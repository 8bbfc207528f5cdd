#include "collectives/forecast/interval.hpp"

#include <fmt/core.h>

namespace collcast {
namespace {

// Round figures that hold for every machine; tests/bench/public.py checks their coverage.
constexpr double least_deviation = 0.05;
constexpr double another_job =
    0.1;  ///< A collective runs on other nodes, beside other jobs, than those it was timed on.
constexpr double untimed_algorithm = 0.2;  ///< An algorithm known only through its messages.
constexpr double coarse_method = 0.1;
constexpr double per_doubling_of_nodes = 0.15;
constexpr double per_doubling_of_ppn = 0.15;
constexpr double per_doubling_of_size = 0.1;
/// An assumed parameter is mentioned once it makes up this much of the time.
constexpr double notable_share = 0.05;

/// Smaller messages all cost about the same.
constexpr Bytes latency_bound = 64;

double doublings(double larger, double smaller) {
  return std::max(0.0, std::log2(std::max(1.0, larger) / std::max(1.0, smaller)));
}

/// Each doubling is a further, independent chance of an effect that was not measured.
double extrapolation_deviation(const MeasuredRange& range, const Problem& problem) {
  const auto bytes = static_cast<double>(problem.bytes());
  const double sizes =
      doublings(bytes, static_cast<double>(range.largest_bytes)) +
      doublings(static_cast<double>(range.smallest_bytes), std::max<double>(bytes, latency_bound));
  const double nodes = problem.collective == Collective::pingpong
                           ? 0
                           : doublings(problem.layout.nodes(), range.max_nodes);
  return std::hypot(
      per_doubling_of_size * std::sqrt(sizes), per_doubling_of_nodes * std::sqrt(nodes),
      per_doubling_of_ppn *
          std::sqrt(doublings(problem.layout.ranks_per_node, range.max_ranks_per_node)));
}

const Calibration* calibration_for(const Trust& trust, Model model, const Schedule& schedule,
                                   Statistic statistic) {
  const auto found = std::ranges::find_if(trust.calibrations, [&](const Calibration& each) {
    return each.collective == schedule.problem.collective && each.algorithm == schedule.algorithm &&
           each.statistic == statistic;
  });
  return model == Model::sendrecv && found != trust.calibrations.end() ? &*found : nullptr;
}

}  // namespace

double smooth_residuals(const std::vector<Residual>& residuals, Bytes bytes, Rank ranks) {
  constexpr double size_reach = 1;  // In doublings.
  constexpr double rank_reach = 3;
  constexpr double weight_of_zero = 0.2;
  double sum = 0;
  double weights = weight_of_zero;
  for (const Residual& point : residuals) {
    const double sizes =
        std::log2(static_cast<double>(point.bytes + 1) / static_cast<double>(bytes + 1)) /
        size_reach;
    const double weight =
        std::exp(-sizes * sizes - std::abs(std::log2(1.0 * point.ranks / ranks)) / rank_reach);
    sum += weight * point.log_ratio;
    weights += weight;
  }
  return sum / weights;
}

std::map<std::string, double> parameter_shares(const Machine& machine, Model model,
                                               const Timing& timing, Statistic statistic) {
  std::map<std::string, double> shares;
  for (const Sensitivity& each : timing.sensitivities) {
    if (each.weight(statistic) == 0 || timing.time_us(statistic) == 0) continue;
    shares[parameter_of(machine, model, each.term)] +=
        each.weight(statistic) * term_us(machine, model, each.term) / timing.time_us(statistic);
  }
  return shares;
}

Assessment assess(const Machine& machine, Model model, const Schedule& schedule,
                  const Timing& timing, Statistic statistic) {
  const Trust& trust = machine.trust;
  const Problem& problem = schedule.problem;
  const auto fit_error = trust.fit_error.find(model);
  Assessment result{.model_deviation = fit_error == trust.fit_error.end() ? 0 : fit_error->second};
  if (const Calibration* const calibration = calibration_for(trust, model, schedule, statistic)) {
    result.log_correction =
        smooth_residuals(calibration->correction, problem.bytes(), problem.ranks());
    result.model_deviation = std::hypot(calibration->error, another_job);
  } else if (problem.collective != Collective::pingpong) {
    result.model_deviation = std::hypot(result.model_deviation, untimed_algorithm,
                                        timing.method == Method::estimate ? coarse_method : 0);
  }
  result.model_deviation = std::max(result.model_deviation, least_deviation);
  if (trust.measured)
    result.extrapolation_deviation = extrapolation_deviation(*trust.measured, problem);
  if (trust.parameters.empty()) return result;
  for (const auto& [parameter, share] : parameter_shares(machine, model, timing, statistic)) {
    const Provenance* const provenance = trust.provenance_of(parameter);
    if (provenance == nullptr) continue;
    result.parameter_deviation =
        std::hypot(result.parameter_deviation, share * provenance->uncertainty);
    if (provenance->origin == Origin::assumed && share >= notable_share)
      result.assumed.push_back(parameter + ": " + provenance->source);
  }
  return result;
}

std::vector<std::string> extrapolation_warnings(const Machine& machine, const Problem& problem) {
  std::vector<std::string> warnings;
  if (!machine.trust.measured) return warnings;
  const MeasuredRange& range = *machine.trust.measured;
  if (problem.bytes() > range.largest_bytes ||
      std::max(problem.bytes(), latency_bound) < range.smallest_bytes) {
    warnings.push_back(fmt::format("extrapolated beyond the sizes measured, {} to {}",
                                   format_bytes(range.smallest_bytes),
                                   format_bytes(range.largest_bytes)));
  }
  if (problem.collective == Collective::pingpong) return warnings;
  if (problem.layout.nodes() > range.max_nodes) {
    warnings.push_back(
        range.max_nodes == 1
            ? "extrapolated beyond the levels measured: nothing was timed between nodes; for one "
              "node, give --ppn"
            : fmt::format("extrapolated beyond the {} nodes measured", range.max_nodes));
  }
  if (problem.layout.ranks_per_node > range.max_ranks_per_node) {
    warnings.push_back(fmt::format("extrapolated beyond the ranks per node measured, {}",
                                   range.max_ranks_per_node));
  }
  return warnings;
}

}  // namespace collcast
