#include "collectives/forecast/interval.hpp"

#include <fmt/format.h>

#include <numbers>
#include <numeric>

#include "models/assumption.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

double doublings(double larger, double smaller) {
  return std::max(0.0, std::log2(std::max(1.0, larger) / std::max(1.0, smaller)));
}

Distance distance_from(const MeasuredRange& range, const Problem& problem) {
  const auto bytes = static_cast<double>(problem.bytes());
  return {doublings(bytes, static_cast<double>(range.largest_bytes)) +
              doublings(static_cast<double>(range.smallest_bytes),
                        std::max<double>(bytes, prior::latency_bound_bytes)),
          problem.collective == Collective::pingpong
              ? 0
              : doublings(problem.layout.nodes(), range.max_nodes),
          doublings(problem.layout.ranks_per_node, range.max_ranks_per_node)};
}

double deviation_over(const Distance& distance) {
  return std::hypot(
      prior::each_size_doubling * std::sqrt(distance.size),
      prior::each_rank_doubling * std::sqrt(distance.nodes + distance.ranks_per_node));
}

const Calibration* calibration_for(const Evidence& evidence, Model model, const Schedule& schedule,
                                   Statistic statistic) {
  const auto found = std::ranges::find_if(evidence.calibrations, [&](const Calibration& each) {
    return each.collective == schedule.problem.collective && each.algorithm == schedule.algorithm &&
           each.statistic == statistic;
  });
  return model == Model::sendrecv && found != evidence.calibrations.end() ? &*found : nullptr;
}

/// The correction of a version 1 file: a weighted mean of the residuals near a size and rank count,
/// which fades to 0 away from them.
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

template <typename... Parts>
std::size_t key_of(const Parts&... parts) {
  std::size_t key = 0;
  ((key = key * 1000003U + std::hash<Parts>()(parts)), ...);
  return key;
}

/// The same for a machine and its variants, and different for two fits that have one name.
std::size_t identity_of(const Machine& machine) {
  const std::map<Model, double>& errors = machine.evidence.fit_error;
  return key_of(machine.name, errors.empty() ? 0 : errors.begin()->second);
}

/// Lists what may put one forecast out.
class Assessor {
 public:
  Assessor(const Machine& machine, Model model, const PhysicalTime& call)
      : machine_(machine),
        model_(model),
        call_(call),
        machine_key_(identity_of(machine)),
        schedule_key_(key_of(call.schedule.algorithm, call.schedule.problem.segment_bytes,
                             call.schedule.problem.fanout.value_or(0))) {
    error_->sources.reserve(16);
  }

  Assessment run(std::optional<Anchoring> anchoring) {
    error_->anchoring = std::move(anchoring);
    if (error_->anchoring) {
      add_anchored(*error_->anchoring);
      follow_signs(*error_->anchoring);
    } else {
      add_unanchored();
    }
    // At a timing, and between two, the timings have made up for the parameters and the method.
    if (result_.basis > Basis::between) {
      add(error_->model_deviation, Cause::method, schedule_key_,
          call_.timing.error_bound / prior::deviations_in_a_bound);
      add_parameters();
    }
    if (const double now_us = call_.timing.time_us(call_.statistic);
        now_us != call_.as_timed_us && std::min(now_us, call_.as_timed_us) > 0) {
      error_->log_change = std::log(now_us / call_.as_timed_us);
      result_.basis = std::max(result_.basis, Basis::beyond);
    }
    const double both_ways = std::hypot(error_->model_deviation, error_->parameter_deviation,
                                        error_->extrapolation_deviation);
    const double below = reach(error_->signs.below, &learned::Doubt::below,
                               std::min(both_ways, most_deviation_below_));
    const double above =
        reach(error_->signs.above, &learned::Doubt::above,
              std::min(std::hypot(both_ways, slowdown_deviation_), most_deviation_above_));
    const double of_change = z_90 * prior::doubt_in_a_change * error_->log_change;
    double of_cores = 0;
    if (const Problem& problem = call_.schedule.problem;
        machine_.evidence.measured && !problem.gpus && problem.layout.nodes() == 1 &&
        problem.ranks() <= prior::few_cores)
      add(of_cores, Cause::cores, machine_key_, prior::another_launch_on_few_cores);
    result_.lower_factor = std::exp(std::hypot(below, of_change, z_90 * of_cores));
    result_.upper_factor = std::exp(std::hypot(above, of_change, z_90 * of_cores));
    // What the signs add must count in a ratio too.
    const double in_all = std::midpoint(below, above) / z_90;
    if (error_->signs.above.other_job > 0 && in_all > both_ways)
      add_half_shared(error_->extrapolation_deviation, Cause::signs,
                      std::sqrt(in_all * in_all - both_ways * both_ways));
    result_.error = error_;
    return std::move(result_);
  }

 private:
  enum class Cause : std::uint8_t {
    machine,
    schedule,
    shape,
    distance,
    correction,
    method,
    parameter,
    signs,
    cores
  };

  /// From the forecast to one end of its interval, as a logarithm.
  double reach(Doubts& doubts, double learned::Doubt::*side, double deviation) const {
    const double by_the_model = z_90 * deviation;
    doubts.by_the_model = doubts.other_job * by_the_model;
    // The weights were learnt on algorithms that had been timed.
    const double least = result_.basis == Basis::physics
                             ? by_the_model
                             : std::min(by_the_model, z_90 * prior::another_launch);
    return std::max(least, learned_reach(doubts, side, by_the_model));
  }

  /// The weights were learnt on MPI libraries, and NCCL's kernels scale in other ways.
  void follow_signs(const Anchoring& anchoring) {
    if (call_.schedule.problem.gpus || anchoring.basis == Basis::measured || call_.as_timed_us <= 0)
      return;
    double& correction = result_.log_correction;
    error_->signs = read_signs(anchoring, std::log(call_.as_timed_us) + correction, correction);
    correction += error_->signs.log_shift();
  }

  void add(double& total, Cause cause, std::size_t owner, double deviation) {
    if (deviation == 0) return;
    total = std::sqrt(total * total + deviation * deviation);
    error_->sources.push_back({key_of(cause, owner), deviation});
  }

  /// A crowded network or a cliff hits all algorithms of a machine in part, and in part one
  /// algorithm on every machine.
  void add_half_shared(double& total, Cause cause, double deviation) {
    add(total, cause, machine_key_, deviation / std::numbers::sqrt2);
    add(total, cause, schedule_key_, deviation / std::numbers::sqrt2);
  }

  void add_distance(const Distance& distance, double deviation) {
    add_half_shared(error_->extrapolation_deviation, Cause::distance, deviation);
    result_.doublings_beyond = distance.size + distance.nodes + distance.ranks_per_node;
  }

  void follow_own_curve(const Anchoring& anchoring) {
    const CurveReading& own = anchoring.own;
    const double physics_us = call_.as_timed_us;
    if (physics_us <= 0) return;
    const auto correction_to = [&](double time_us) { return std::log(time_us / physics_us); };
    double& correction = result_.log_correction;
    // The physics' shape between two timings, and a curve drawn through them, err independently.
    if (own.drawn_us) correction = std::midpoint(correction, correction_to(*own.drawn_us));
    correction = std::lerp(correction, own.near_log_ratio, own.near_weight);
    const double least = correction_to(own.least_us);
    const double most = correction_to(own.most_us);
    if (anchoring.proportional_us)
      correction = std::min(correction, correction_to(*anchoring.proportional_us));
    correction = std::clamp(correction, least, most);
    most_deviation_below_ = std::hypot((correction - least) / z_90, prior::another_launch);
    most_deviation_above_ = std::hypot((most - correction) / z_90, prior::another_launch);
  }

  void add_anchored(const Anchoring& anchoring) {
    error_->anchors = machine_.evidence.anchors;
    result_.basis = anchoring.basis;
    result_.log_correction = anchoring.log_correction;
    follow_own_curve(anchoring);
    error_->model_deviation = std::sqrt(anchoring.variance);
    add(error_->model_deviation, Cause::machine, machine_key_, prior::another_launch);
    if (anchoring.basis == Basis::physics)
      add(error_->model_deviation, Cause::schedule, schedule_key_,
          std::max(prior::untimed_algorithm, anchoring.largest_miss / z_90));
    add_half_shared(error_->model_deviation, Cause::shape, anchoring.own.shape_deviation);
    const Distance& beyond = anchoring.beyond;
    add_distance(beyond, prior::slope_beyond_timings * beyond.size);
    if (anchoring.basis <= Basis::between) return;
    // A correction above 1 is a stand-in's level, which says no more of its growth. It keeps its
    // sign, so that it cancels between two forecasts that are corrected alike.
    add(error_->model_deviation, Cause::correction, machine_key_,
        prior::doubt_in_a_correction * std::clamp(anchoring.log_correction, -1.0, 1.0));
    // GPUs have rails of their own, and no operating system to hold one of them up.
    if (!call_.schedule.problem.gpus)
      result_.log_correction += prior::usual_slowdown * (beyond.nodes + beyond.ranks_per_node);
    slowdown_deviation_ = std::hypot(prior::slowdown_by_nodes * beyond.nodes,
                                     prior::slowdown_by_crowding * beyond.ranks_per_node);
  }

  void add_unanchored() {
    const Evidence& evidence = machine_.evidence;
    const Problem& problem = call_.schedule.problem;
    const bool is_message = problem.collective == Collective::pingpong;
    double& deviation = error_->model_deviation;
    if (const Calibration* const calibration =
            calibration_for(evidence, model_, call_.schedule, call_.statistic)) {
      result_.basis = Basis::beyond;
      result_.log_correction =
          smooth_residuals(calibration->correction, problem.bytes(), problem.ranks());
      add(deviation, Cause::schedule, schedule_key_, calibration->error);
      add(deviation, Cause::machine, machine_key_, prior::another_job);
    } else {
      const auto found = evidence.fit_error.find(model_);
      const double fit_error = found == evidence.fit_error.end() ? 0 : found->second;
      add(deviation, Cause::machine, machine_key_,
          is_message ? std::max(fit_error, prior::lone_message) : fit_error);
      if (!is_message) add(deviation, Cause::schedule, schedule_key_, prior::untimed_algorithm);
    }
    if (!evidence.measured) return;
    const Distance beyond = distance_from(*evidence.measured, problem);
    add_distance(beyond, deviation_over(beyond));
  }

  void add_parameters() {
    if (machine_.provenance.empty()) return;
    const bool is_held = error_->anchoring && result_.basis == Basis::beyond;
    for (const auto& [parameter, share] :
         parameter_shares(machine_, model_, call_.timing, call_.statistic)) {
      const Provenance* const provenance = machine_.provenance.of(parameter);
      if (provenance == nullptr) continue;
      const double open_share = is_held ? std::max(0.0, (share - prior::share_covered_by_timings) /
                                                            (1 - prior::share_covered_by_timings))
                                        : share;
      // Two machines that take a value from one source share its error; two fits do not.
      const std::size_t owner = provenance->origin == Origin::fitted ? machine_key_ : 0;
      add(error_->parameter_deviation, Cause::parameter,
          key_of(parameter, provenance->source, owner), open_share * provenance->uncertainty);
      if (provenance->origin == Origin::assumed && share >= prior::notable_share)
        result_.assumed.push_back(describe_assumption(parameter, *provenance));
    }
  }

  const Machine& machine_;
  Model model_;
  const PhysicalTime& call_;
  std::size_t machine_key_;
  std::size_t schedule_key_;
  double slowdown_deviation_ = 0;  ///< From causes that can only make the call slower.
  /// Timings of a shorter and of a longer message limit each side's deviation.
  double most_deviation_below_ = std::numeric_limits<double>::infinity();
  double most_deviation_above_ = std::numeric_limits<double>::infinity();
  Assessment result_;
  std::shared_ptr<ForecastError> error_ = std::make_shared<ForecastError>();
};

}  // namespace

std::map<std::string, double> parameter_shares(const Physics& physics, Model model,
                                               const Timing& timing, Statistic statistic) {
  std::map<std::string, double> shares;
  for (const Sensitivity& each : timing.sensitivities) {
    if (each.weight(statistic) == 0 || timing.time_us(statistic) == 0) continue;
    shares[parameter_of(physics, model, each.term)] +=
        each.weight(statistic) * term_us(physics, model, each.term) / timing.time_us(statistic);
  }
  return shares;
}

Assessment assess(const Machine& machine, Model model, const PhysicalTime& call,
                  std::optional<Anchoring> anchoring) {
  return Assessor(machine, model, call).run(std::move(anchoring));
}

std::vector<std::string> extrapolation_warnings(const Evidence& evidence, const Call& call) {
  std::vector<std::string> warnings;
  if (!evidence.measured) return warnings;
  const MeasuredRange& range = *evidence.measured;
  if (call.bytes() > range.largest_bytes ||
      std::max(call.bytes(), prior::latency_bound_bytes) < range.smallest_bytes) {
    warnings.push_back(fmt::format("extrapolated beyond the sizes measured, {} to {}",
                                   format_bytes(range.smallest_bytes),
                                   format_bytes(range.largest_bytes)));
  }
  if (call.collective == Collective::pingpong) return warnings;
  if (call.layout.nodes() > range.max_nodes) {
    warnings.push_back(
        range.max_nodes == 1
            ? "extrapolated beyond the levels measured: nothing was timed between nodes; for one "
              "node, give --ppn"
            : fmt::format("extrapolated beyond the {} nodes measured", range.max_nodes));
  }
  if (call.layout.ranks_per_node > range.max_ranks_per_node) {
    warnings.push_back(fmt::format("extrapolated beyond the ranks per node measured, {}",
                                   range.max_ranks_per_node));
  }
  return warnings;
}

}  // namespace collcast
