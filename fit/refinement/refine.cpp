#include "fit/refinement/refine.hpp"

#include <ceres/evaluation_callback.h>
#include <ceres/loss_function.h>
#include <ceres/normal_prior.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include <Eigen/Cholesky>
#include <unordered_map>

#include "collectives/forecast/interval.hpp"
#include "collectives/forecast/parallel.hpp"
#include "fit/gpu/gpu_adjustments.hpp"
#include "fit/refinement/adjustments.hpp"

namespace collcast {
namespace {

/// The scatter that a timing is expected to have about the model; well beyond it, a timing loses
/// its pull.
constexpr double timing_deviation = 0.08;
constexpr double loss_scale = 1.5;
constexpr double most_deviations = 6;

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Runs the predictor for every target at once, before Ceres asks for any residual.
class Predictions : public ceres::EvaluationCallback {
 public:
  Predictions(const Machine& start, Model model, const std::vector<Target>& targets,
              const Adjustments& adjustments)
      : settings(adjustments.count()),
        log_ratios(targets.size()),
        start_(start),
        model_(model),
        targets_(targets),
        adjustments_(adjustments),
        timings_(targets.size()),
        offsets_(targets.size()) {}

  void PrepareForEvaluation(bool wants_jacobian, bool /*is_new_point*/) override {
    if (settings != priced_settings_) price(rough_effort, [](std::size_t) { return true; });
    if (wants_jacobian) differentiate();
  }

  /// From now on, adds to each rough time the amount by which a full forecast now differs from it.
  void align_with_full_effort() {
    std::ranges::fill(offsets_, 0);
    price(rough_effort, [](std::size_t) { return true; });
    const std::vector<double> rough = log_ratios;
    price({}, [&](std::size_t index) { return timings_[index].method == Method::estimate; });
    for (std::size_t index = 0; index < rough.size(); ++index)
      offsets_[index] = log_ratios[index] - rough[index];
    priced_settings_.clear();
  }

  [[nodiscard]] Machine machine() const { return adjustments_.adjusted(start_, settings); }
  [[nodiscard]] const Timing& timing(std::size_t index) const { return timings_[index]; }

  std::vector<double> settings;
  std::vector<double> log_ratios;  ///< ln(forecast / measured)
  RowMatrix jacobian;

 private:
  [[nodiscard]] double time_us(std::size_t index) const {
    return std::max(1e-9, timings_[index].time_us(targets_[index].observation.row.statistic));
  }

  void price(const Effort& effort, const std::function<bool(std::size_t)>& is_wanted) {
    const Machine now = machine();
    parallel_for(targets_.size(), [&](std::size_t index) {
      if (!is_wanted(index)) return;
      std::optional<Timing> timing = time_target(now, model_, targets_[index], effort);
      if (!timing) timing = time_target(now, model_, targets_[index], {});
      timings_[index] = timing.value_or(Timing{});
      log_ratios[index] =
          std::log(time_us(index) / targets_[index].observation.row.time_us) + offsets_[index];
    });
    priced_settings_ = settings;
  }

  /// A forecast is a weighted sum of terms, so only the terms need finite differences.
  void differentiate() {
    std::unordered_map<Term, Eigen::Index, TermHash> row_of;
    std::vector<Term> terms;
    for (const Timing& each : timings_) {
      for (const Sensitivity& sensitivity : each.sensitivities) {
        if (row_of.try_emplace(sensitivity.term, std::ssize(terms)).second)
          terms.push_back(sensitivity.term);
      }
    }
    const auto costs_on = [&](const Machine& adjusted) {
      Eigen::VectorXd costs_us(terms.size());
      std::ranges::transform(terms, costs_us.begin(),
                             [&](const Term& term) { return term_us(adjusted, model_, term); });
      return costs_us;
    };
    constexpr double step = 1e-4;
    const Eigen::VectorXd costs_us = costs_on(machine());
    RowMatrix slopes(terms.size(), settings.size());
    parallel_for(settings.size(), [&](std::size_t adjustment) {
      std::vector<double> nudged = settings;
      nudged[adjustment] += step;
      slopes.col(static_cast<Eigen::Index>(adjustment)) =
          (costs_on(adjustments_.adjusted(start_, nudged)) - costs_us) / step;
    });
    jacobian.setZero(std::ssize(targets_), slopes.cols());
    for (std::size_t index = 0; index < targets_.size(); ++index) {
      for (const Sensitivity& each : timings_[index].sensitivities) {
        jacobian.row(static_cast<Eigen::Index>(index)) +=
            each.weight(targets_[index].observation.row.statistic) / time_us(index) *
            slopes.row(row_of[each.term]);
      }
    }
  }

  const Machine& start_;
  Model model_;
  const std::vector<Target>& targets_;
  const Adjustments& adjustments_;
  std::vector<Timing> timings_;
  std::vector<double> offsets_;
  std::vector<double> priced_settings_;
};

class TimingResidual : public ceres::CostFunction {
 public:
  TimingResidual(const Predictions& predictions, std::size_t index)
      : predictions_(predictions), index_(index) {
    set_num_residuals(1);
    mutable_parameter_block_sizes()->push_back(static_cast<int>(predictions.settings.size()));
  }

  bool Evaluate(const double* const* /*settings*/, double* residual,
                double** jacobians) const override {
    *residual = predictions_.log_ratios[index_] / timing_deviation;
    if (jacobians != nullptr && *jacobians != nullptr) {
      Eigen::Map<Eigen::RowVectorXd>(*jacobians, predictions_.jacobian.cols()) =
          predictions_.jacobian.row(static_cast<Eigen::Index>(index_)) / timing_deviation;
    }
    return true;
  }

 private:
  const Predictions& predictions_;
  std::size_t index_;
};

double solve(Predictions& predictions, ceres::LossFunction& loss, int iterations,
             double tolerance) {
  ceres::Problem::Options problem_options;
  problem_options.evaluation_callback = &predictions;
  problem_options.loss_function_ownership = ceres::DO_NOT_TAKE_OWNERSHIP;
  ceres::Problem problem(problem_options);
  double* const settings = predictions.settings.data();
  const auto count = static_cast<int>(predictions.settings.size());
  for (std::size_t index = 0; index < predictions.log_ratios.size(); ++index) {
    problem.AddResidualBlock(std::make_unique<TimingResidual>(predictions, index).release(), &loss,
                             settings);
  }
  problem.AddResidualBlock(std::make_unique<ceres::NormalPrior>(
                               ceres::Matrix::Identity(count, count), ceres::Vector::Zero(count))
                               .release(),
                           nullptr, settings);
  for (int adjustment = 0; adjustment < count; ++adjustment) {
    problem.SetParameterLowerBound(settings, adjustment, -most_deviations);
    problem.SetParameterUpperBound(settings, adjustment, most_deviations);
  }
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_NORMAL_CHOLESKY;
  options.max_num_iterations = iterations;
  options.function_tolerance = tolerance;
  // The critical path changes along a long step, so start with short ones.
  options.initial_trust_region_radius = 10;
  options.max_num_line_search_step_size_iterations = 0;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  if (!summary.IsSolutionUsable()) throw Error("the fit failed: " + summary.message);
  return summary.final_cost;
}

/// The levels and resources that the targets can load, whether or not they are on a critical path
/// now.
std::set<Parameter> parameters_in_use(const Machine& machine, const std::vector<Target>& targets) {
  using enum Parameter::Kind;
  std::set<Parameter> used;
  for (const Target& target : targets) {
    if (target.observation.level) continue;
    const Layout& layout = target.schedule.problem.layout;
    if (target.schedule.channels) {
      used.insert(gpu_kernels(layout.nodes() > 1));
      if (layout.nodes() > 2 && machine.network.shape != NetworkShape::flat)
        used.insert(Parameter{hop});
      continue;
    }
    used.insert({Parameter{reduction}, Parameter{copy}, Parameter{first_touch}});
    if (target.schedule.switches > 0) used.insert(Parameter{in_network});
    if (layout.nodes() > 1 || target.schedule.switches > 0) {
      used.insert(Parameter{one_way, inter_node});
      if (layout.ranks_per_node > 1) used.insert(Parameter{node_link});
      if (machine.network.shape != NetworkShape::flat) used.insert(Parameter{hop});
      if (machine.network.has_links()) used.insert(Parameter{network_link});
    }
    if (layout.ranks_per_node == 1) continue;
    used.insert({Parameter{one_way, intra_socket}, Parameter{node_memory}});
    if (layout.ranks_per_socket < layout.ranks_per_node)
      used.insert(Parameter{one_way, inter_socket});
    for (const Level& level : machine.levels) {
      if (level.cores) used.insert(Parameter{one_way, level.name});
    }
  }
  return used;
}

bool is_far_off(Predictions& predictions) {
  predictions.PrepareForEvaluation(false, true);
  const auto far = std::ranges::count_if(
      predictions.log_ratios, [](double log_ratio) { return std::abs(log_ratio) > std::log(2); });
  return 2 * far > std::ssize(predictions.log_ratios);
}

/// The Laplace approximation: the posterior's covariance, and each target's leverage.
void estimate_uncertainty(const Predictions& predictions, const Adjustments& adjustments,
                          Refinement& result) {
  RowMatrix weighted = predictions.jacobian / timing_deviation;
  for (Eigen::Index row = 0; row < weighted.rows(); ++row) {
    weighted.row(row) /= std::hypot(1, predictions.log_ratios[row] / timing_deviation / loss_scale);
  }
  const Eigen::MatrixXd identity = Eigen::MatrixXd::Identity(weighted.cols(), weighted.cols());
  const Eigen::MatrixXd covariance =
      (weighted.transpose() * weighted + identity).llt().solve(identity);
  const Eigen::VectorXd leverage = (weighted * covariance).cwiseProduct(weighted).rowwise().sum();
  for (Eigen::Index row = 0; row < weighted.rows(); ++row) {
    result.residuals.push_back(-predictions.log_ratios[row]);
    result.held_out.push_back(result.residuals.back() / std::max(0.1, 1 - leverage(row)));
  }
  for (const Adjustments::Group& group : adjustments.groups()) {
    const Eigen::Map<const Eigen::VectorXd> effect(group.mean_effect.data(),
                                                   std::ssize(group.mean_effect));
    const auto first = static_cast<Eigen::Index>(group.first);
    const std::pair deviations(
        effect.norm(), std::sqrt(effect.dot(
                           covariance.block(first, first, effect.size(), effect.size()) * effect)));
    auto& known = result.deviations.try_emplace(group.parameter, deviations).first->second;
    if (deviations.second / deviations.first < known.second / known.first) known = deviations;
  }
}

}  // namespace

std::optional<Timing> time_target(const Machine& machine, Model model, const Target& target,
                                  const Effort& effort) {
  const Observation& observation = target.observation;
  if (!observation.level) return evaluate(machine, model, target.schedule, effort);
  const Term term{.kind = TermKind::one_way,
                  .level = static_cast<std::uint32_t>(*observation.level),
                  .bytes = observation.row.bytes};
  const double time_us = term_us(machine, model, term);
  return Timing{time_us, time_us, {{term, 1, 1}}};
}

double misfit(double log_ratio) {
  return loss_scale * loss_scale *
         std::log1p(std::pow(log_ratio / timing_deviation / loss_scale, 2)) / 2;
}

Refinement refine(const Machine& start, Model model, const std::vector<Target>& targets) {
  const Adjustments adjustments(start, parameters_in_use(start, targets), model);
  Predictions predictions(start, model, targets, adjustments);
  Refinement result;
  if (adjustments.count() == 0) return {.machine = start};
  // A convex loss finds the right region from a poor start; only then may outliers be let go.
  ceres::SoftLOneLoss convex(loss_scale);
  ceres::CauchyLoss forgiving(loss_scale);
  solve(predictions, convex, 15, 1e-2);
  // From a start that is orders of magnitude out, each step gains too little to pass that
  // tolerance.
  for (int round = 0; round < 4 && is_far_off(predictions); ++round)
    solve(predictions, convex, 50, 1e-5);
  predictions.align_with_full_effort();
  result.cost = solve(predictions, forgiving, 15, 2e-3);
  predictions.PrepareForEvaluation(true, true);
  result.machine = predictions.machine();
  estimate_uncertainty(predictions, adjustments, result);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (targets[index].observation.level) continue;
    for (const auto& [parameter, share] :
         parameter_shares(result.machine, model, predictions.timing(index),
                          targets[index].observation.row.statistic)) {
      result.shares[parameter] = std::max(result.shares[parameter], share);
    }
  }
  return result;
}

}  // namespace collcast
