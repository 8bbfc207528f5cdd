#include "collectives/forecast/interval.hpp"

#include <fmt/format.h>

#include <numbers>
#include <numeric>

#include "collectives/forecast/forecast_error.hpp"

namespace collcast {
namespace {

// Deviations of ln(measured / forecast) that no timing shows. They are round figures for every
// machine; docs/trust.md gives their reasons.
constexpr double least_deviation = 0.05;
/// An algorithm that is known only through its messages.
constexpr double untimed_algorithm = 0.2;
/// The same call in another launch, on other nodes.
constexpr double another_launch = 0.06;

/// Each doubling beyond the messages is a further, independent chance of an effect not yet seen.
constexpr double each_size_doubling = 0.1;
constexpr double each_rank_doubling = 0.15;
/// Anchors' own variance grows with the nodes, and knows nothing of a cache or a protocol past the
/// largest size. A wrong slope puts each doubling of the size out by this much more.
constexpr double slope_beyond_anchors = 0.12;
/// What a larger job newly meets, a crowded link or a straggler, can only slow it, and more so
/// within a node. Each doubling moves the forecast up a little, and widens the interval's upper
/// half: for nodes, by as much as another launch would.
constexpr double usual_slowdown = 0.01;
constexpr double slowdown_by_nodes = another_launch;
constexpr double slowdown_by_crowding = 0.2;
/// The physics does not know why it needs a correction, so away from the timings this share of it
/// is in doubt. A correction above 1 is a stand-in's level, which says no more of its growth.
constexpr double doubt_in_a_correction = 0.5;

/// Anchors' residuals hold a parameter's error up to the share of the time that it had in them. One
/// that had more than this was pinned down by the fit.
constexpr double anchored_share = 0.25;

/// With no anchors, a version 1 file's calibrated algorithm is allowed this for another job.
constexpr double another_job = 0.1;
/// An assumed parameter is mentioned once it makes up this much of the time.
constexpr double notable_share = 0.05;

double doublings(double larger, double smaller) {
  return std::max(0.0, std::log2(std::max(1.0, larger) / std::max(1.0, smaller)));
}

Distance distance_from(const MeasuredRange& range, const Problem& problem) {
  const auto bytes = static_cast<double>(problem.bytes());
  return {doublings(bytes, static_cast<double>(range.largest_bytes)) +
              doublings(static_cast<double>(range.smallest_bytes),
                        std::max<double>(bytes, latency_bound_bytes)),
          problem.collective == Collective::pingpong
              ? 0
              : doublings(problem.layout.nodes(), range.max_nodes),
          doublings(problem.layout.ranks_per_node, range.max_ranks_per_node)};
}

double deviation_over(const Distance& distance) {
  return std::hypot(each_size_doubling * std::sqrt(distance.size),
                    each_rank_doubling * std::sqrt(distance.nodes + distance.ranks_per_node));
}

const Calibration* calibration_for(const Trust& trust, Model model, const Schedule& schedule,
                                   Statistic statistic) {
  const auto found = std::ranges::find_if(trust.calibrations, [&](const Calibration& each) {
    return each.collective == schedule.problem.collective && each.algorithm == schedule.algorithm &&
           each.statistic == statistic;
  });
  return model == Model::sendrecv && found != trust.calibrations.end() ? &*found : nullptr;
}

template <typename... Parts>
std::size_t key_of(const Parts&... parts) {
  std::size_t key = 0;
  ((key = key * 1000003U + std::hash<Parts>()(parts)), ...);
  return key;
}

/// The same for a machine and its variants, and different for two fits that have one name.
std::size_t identity_of(const Machine& machine) {
  const std::map<Model, double>& errors = machine.trust.fit_error;
  return key_of(machine.name, errors.empty() ? 0 : errors.begin()->second);
}

/// Lists what may put one forecast out.
class Assessor {
 public:
  Assessor(const Machine& machine, Model model, const Schedule& schedule, const Timing& timing,
           Statistic statistic)
      : machine_(machine),
        model_(model),
        schedule_(schedule),
        timing_(timing),
        statistic_(statistic),
        machine_key_(identity_of(machine)),
        schedule_key_(key_of(schedule.algorithm, schedule.problem.segment_bytes,
                             schedule.problem.fanout.value_or(0))) {
    error_->sources.reserve(16);
  }

  Assessment run(const Problem& problem, const Choice& choice) {
    if (model_ == Model::sendrecv)
      error_->anchoring = anchor(machine_, problem, choice, schedule_, statistic_);
    if (error_->anchoring) {
      add_anchored(*error_->anchoring);
    } else {
      add_unanchored();
    }
    // At a timing, and between two, the timings have made up for the parameters and the method.
    if (result_.basis > Basis::between) {
      add(result_.model_deviation, Cause::method, schedule_key_, timing_.error_bound / z_90);
      add_parameters();
    }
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
    parameter
  };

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
    add_half_shared(result_.extrapolation_deviation, Cause::distance, deviation);
    result_.doublings_beyond = distance.size + distance.nodes + distance.ranks_per_node;
  }

  void follow_own_curve(const Anchoring& anchoring) {
    const CurveReading& own = anchoring.own;
    const double physics_us = timing_.time_us(statistic_);
    if (physics_us <= 0) return;
    const auto correction_to = [&](double time_us) { return std::log(time_us / physics_us); };
    double& correction = result_.log_correction;
    // The physics' shape between two timings, and a curve drawn through them, err independently.
    if (own.drawn_us) correction = std::midpoint(correction, correction_to(*own.drawn_us));
    const double least = correction_to(own.least_us);
    const double most = correction_to(own.most_us);
    if (anchoring.proportional_us)
      correction = std::min(correction, correction_to(*anchoring.proportional_us));
    correction = std::clamp(correction, least, most);
    result_.most_deviation_below = std::hypot((correction - least) / z_90, another_launch);
    result_.most_deviation_above = std::hypot((most - correction) / z_90, another_launch);
  }

  void add_anchored(const Anchoring& anchoring) {
    error_->anchors = machine_.trust.anchors;
    result_.basis = anchoring.basis;
    result_.log_correction = anchoring.log_correction;
    follow_own_curve(anchoring);
    result_.model_deviation = std::sqrt(anchoring.variance);
    add(result_.model_deviation, Cause::machine, machine_key_, another_launch);
    if (anchoring.basis == Basis::physics)
      add(result_.model_deviation, Cause::schedule, schedule_key_,
          std::max(untimed_algorithm, anchoring.largest_miss / z_90));
    add_half_shared(result_.model_deviation, Cause::shape, anchoring.own.shape_deviation);
    const Distance& beyond = anchoring.beyond;
    add_distance(beyond, slope_beyond_anchors * beyond.size);
    if (anchoring.basis <= Basis::between) return;
    // Signed, so that it cancels between two forecasts that are corrected alike.
    add(result_.model_deviation, Cause::correction, machine_key_,
        doubt_in_a_correction * std::clamp(anchoring.log_correction, -1.0, 1.0));
    // GPUs have rails of their own, and no operating system to hold one of them up.
    if (!schedule_.problem.gpus)
      result_.log_correction += usual_slowdown * (beyond.nodes + beyond.ranks_per_node);
    result_.slowdown_deviation =
        std::hypot(slowdown_by_nodes * beyond.nodes, slowdown_by_crowding * beyond.ranks_per_node);
  }

  void add_unanchored() {
    const Trust& trust = machine_.trust;
    const Problem& problem = schedule_.problem;
    const bool is_message = problem.collective == Collective::pingpong;
    double& deviation = result_.model_deviation;
    if (const Calibration* const calibration =
            calibration_for(trust, model_, schedule_, statistic_)) {
      result_.basis = Basis::beyond;
      result_.log_correction =
          smooth_residuals(calibration->correction, problem.bytes(), problem.ranks());
      add(deviation, Cause::schedule, schedule_key_, calibration->error);
      add(deviation, Cause::machine, machine_key_, another_job);
    } else {
      const auto found = trust.fit_error.find(model_);
      const double fit_error = found == trust.fit_error.end() ? 0 : found->second;
      add(deviation, Cause::machine, machine_key_,
          is_message ? std::max(fit_error, least_deviation) : fit_error);
      if (!is_message) add(deviation, Cause::schedule, schedule_key_, untimed_algorithm);
    }
    if (!trust.measured) return;
    const Distance beyond = distance_from(*trust.measured, problem);
    add_distance(beyond, deviation_over(beyond));
  }

  void add_parameters() {
    if (machine_.trust.parameters.empty()) return;
    const bool is_held = error_->anchoring && result_.basis == Basis::beyond;
    for (const auto& [parameter, share] : parameter_shares(machine_, model_, timing_, statistic_)) {
      const Provenance* const provenance = machine_.trust.provenance_of(parameter);
      if (provenance == nullptr) continue;
      const double open_share =
          is_held ? std::max(0.0, (share - anchored_share) / (1 - anchored_share)) : share;
      // Two machines that take a value from one source share its error; two fits do not.
      const std::size_t owner = provenance->origin == Origin::fitted ? machine_key_ : 0;
      add(result_.parameter_deviation, Cause::parameter,
          key_of(parameter, provenance->source, owner), open_share * provenance->uncertainty);
      if (provenance->origin == Origin::assumed && share >= notable_share)
        result_.assumed.push_back(parameter + ": " + provenance->source);
    }
  }

  const Machine& machine_;
  Model model_;
  const Schedule& schedule_;
  const Timing& timing_;
  Statistic statistic_;
  std::size_t machine_key_;
  std::size_t schedule_key_;
  Assessment result_;
  std::shared_ptr<ForecastError> error_ = std::make_shared<ForecastError>();
};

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
  return assess(machine, model, schedule.problem,
                Choice{schedule.algorithm, schedule.problem.segment_bytes, schedule.problem.fanout},
                schedule, timing, statistic);
}

Assessment assess(const Machine& machine, Model model, const Problem& problem, const Choice& choice,
                  const Schedule& schedule, const Timing& timing, Statistic statistic) {
  return Assessor(machine, model, schedule, timing, statistic).run(problem, choice);
}

std::vector<std::string> extrapolation_warnings(const Machine& machine, const Problem& problem) {
  std::vector<std::string> warnings;
  if (!machine.trust.measured) return warnings;
  const MeasuredRange& range = *machine.trust.measured;
  if (problem.bytes() > range.largest_bytes ||
      std::max(problem.bytes(), latency_bound_bytes) < range.smallest_bytes) {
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
