#include "fit/refinement/refine.hpp"

#include <ceres/evaluation_callback.h>
#include <ceres/loss_function.h>
#include <ceres/normal_prior.h>
#include <ceres/problem.h>
#include <ceres/solver.h>

#include <Eigen/Cholesky>
#include <Eigen/SparseCore>
#include <unordered_map>
#include <utility>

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

/// The predictor's times for every target. A time is a weighted sum of terms, and the weights
/// change only with the critical path. So Ceres works on those sums, and the predictor runs between
/// its turns.
class Predictions : public ceres::EvaluationCallback {
 public:
  Predictions(const Machine& start, Model model, const std::vector<Target>& targets,
              const Adjustments& adjustments)
      : settings(adjustments.count()),
        start_(start),
        model_(model),
        targets_(targets),
        adjustments_(adjustments),
        timings_(targets.size()),
        offsets_(Eigen::VectorXd::Zero(std::ssize(targets))) {}

  void PrepareForEvaluation(bool wants_jacobian, bool /*is_new_point*/) override {
    const Machine now = machine();
    const Eigen::VectorXd costs_us = costs_on(now);
    const Eigen::VectorXd times_us = (weights_ * costs_us).cwiseMax(shortest_time_us);
    log_ratios = times_us.array().log() + shifts_.array();
    if (!wants_jacobian) return;
    constexpr double step = 1e-4;
    Eigen::MatrixXd slopes(terms_.size(), settings.size());
    parallel_for(settings.size(), [&](std::size_t adjustment) {
      slopes.col(static_cast<Eigen::Index>(adjustment)) =
          (costs_on(adjustments_.nudged(now, adjustment, step)) - costs_us) / step;
    });
    jacobian = times_us.cwiseInverse().asDiagonal() * (weights_ * slopes);
  }

  /// Finds the critical paths at the present settings.
  void run_predictor() {
    const Machine now = machine();
    parallel_for(targets_.size(), [&](std::size_t index) {
      std::optional<Timing> timing = time_target(now, model_, targets_[index], rough_effort);
      if (!timing) timing = time_target(now, model_, targets_[index], {});
      timings_[index] = timing.value_or(Timing{});
    });
    std::unordered_map<Term, int, TermHash> column_of;
    std::vector<Eigen::Triplet<double>> weights;
    terms_.clear();
    log_ratios = offsets_;
    for (int index = 0; index < std::ssize(targets_); ++index) {
      const Measurement& row = targets_[index].observation.row;
      log_ratios(index) += std::log(time_us(timings_[index], row) / row.time_us);
      for (const Sensitivity& each : timings_[index].sensitivities) {
        if (each.weight(row.statistic) == 0) continue;
        const auto [column, is_new] = column_of.try_emplace(each.term, terms_.size());
        if (is_new) terms_.push_back(each.term);
        weights.emplace_back(index, column->second, each.weight(row.statistic));
      }
    }
    weights_.resize(std::ssize(targets_), std::ssize(terms_));
    weights_.setFromTriplets(weights.begin(), weights.end());
    shifts_ =
        log_ratios.array() - (weights_ * costs_on(now)).cwiseMax(shortest_time_us).array().log();
  }

  /// From now on, adds to each rough time the amount by which a full forecast now differs from it.
  void align_with_full_effort() {
    const Machine now = machine();
    parallel_for(targets_.size(), [&](std::size_t index) {
      const Target& target = targets_[index];
      if (timings_[index].method != Method::estimate) return;
      const std::optional<Timing> full = time_target(now, model_, target, {.sensitivities = false});
      if (full)
        offsets_(Eigen::Index(index)) = std::log(time_us(*full, target.observation.row) /
                                                 time_us(timings_[index], target.observation.row));
    });
    shifts_ += offsets_;
    log_ratios += offsets_;
  }

  [[nodiscard]] Machine machine() const { return adjustments_.adjusted(start_, settings); }
  [[nodiscard]] const Timing& timing(std::size_t index) const { return timings_[index]; }

  std::vector<double> settings;
  Eigen::VectorXd log_ratios;  ///< ln(forecast / measured)
  RowMatrix jacobian;

 private:
  static double time_us(const Timing& timing, const Measurement& row) {
    return std::max(1e-9, timing.time_us(row.statistic));
  }

  [[nodiscard]] Eigen::VectorXd costs_on(const Machine& adjusted) const {
    Eigen::VectorXd costs_us(terms_.size());
    std::ranges::transform(terms_, costs_us.begin(),
                           [&](const Term& term) { return term_us(adjusted, model_, term); });
    return costs_us;
  }

  const Machine& start_;
  Model model_;
  const std::vector<Target>& targets_;
  const Adjustments& adjustments_;
  std::vector<Timing> timings_;
  Eigen::VectorXd offsets_;
  std::vector<Term> terms_;
  Eigen::SparseMatrix<double, Eigen::RowMajor> weights_;
  Eigen::VectorXd shifts_;  ///< From the logarithm of a sum to `log_ratios`.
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
    *residual = predictions_.log_ratios(static_cast<Eigen::Index>(index_)) / timing_deviation;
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

void solve_on_these_paths(Predictions& predictions, ceres::LossFunction& loss) {
  ceres::Problem::Options problem_options;
  problem_options.evaluation_callback = &predictions;
  problem_options.loss_function_ownership = ceres::DO_NOT_TAKE_OWNERSHIP;
  ceres::Problem problem(problem_options);
  double* const settings = predictions.settings.data();
  const auto count = static_cast<int>(predictions.settings.size());
  for (std::size_t index = 0; std::cmp_less(index, predictions.log_ratios.size()); ++index) {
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
  options.max_num_iterations = 4;
  options.function_tolerance = 2e-3;
  // The critical path changes along a long step, so start with short ones.
  options.initial_trust_region_radius = 10;
  options.max_num_line_search_step_size_iterations = 0;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  if (!summary.IsSolutionUsable()) throw Error("the fit failed: " + summary.message);
}

double cost_under(const ceres::LossFunction& loss, const Predictions& predictions) {
  double cost = Eigen::Map<const Eigen::VectorXd>(predictions.settings.data(),
                                                  std::ssize(predictions.settings))
                    .squaredNorm();
  for (const double log_ratio : predictions.log_ratios) {
    std::array<double, 3> value{};
    loss.Evaluate(std::pow(log_ratio / timing_deviation, 2), value.data());
    cost += value[0];
  }
  return cost / 2;
}

/// Turns of Ceres and the predictor, until one gains less than `tolerance` of the cost.
double solve(Predictions& predictions, ceres::LossFunction& loss, int turns, double tolerance) {
  double cost = cost_under(loss, predictions);
  for (int turn = 0; turn < turns; ++turn) {
    const std::vector<double> before = predictions.settings;
    const double cost_before = cost;
    solve_on_these_paths(predictions, loss);
    // Another path may have become critical on the way, so a step that loses is shortened.
    for (const double kept : {1.0, 0.4, 0.3, 0.0}) {
      for (std::size_t index = 0; index < before.size(); ++index)
        predictions.settings[index] = std::lerp(before[index], predictions.settings[index], kept);
      predictions.run_predictor();
      if (cost = cost_under(loss, predictions); cost <= cost_before) break;
    }
    if (cost >= (1 - tolerance) * cost_before) break;
  }
  return cost;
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

bool is_far_off(const Predictions& predictions) {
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

Refinement refine(const Machine& start, Model model, const std::vector<Target>& targets,
                  Thoroughness thoroughness) {
  const Adjustments adjustments(start, parameters_in_use(start, targets), model);
  Predictions predictions(start, model, targets, adjustments);
  Refinement result;
  if (adjustments.count() == 0) return {.machine = start};
  // A convex loss finds the right region from a poor start; only then may outliers be let go.
  ceres::SoftLOneLoss convex(loss_scale);
  ceres::CauchyLoss forgiving(loss_scale);
  const bool is_full = thoroughness == Thoroughness::full;
  predictions.run_predictor();
  solve(predictions, convex, is_full ? 5 : 3, is_full ? 2e-2 : 5e-2);
  // From a start that is orders of magnitude out, each step gains too little to pass that
  // tolerance.
  for (int round = 0; round < 4 && is_far_off(predictions); ++round)
    solve(predictions, convex, 12, 1e-4);
  if (is_full) predictions.align_with_full_effort();
  result.cost = solve(predictions, forgiving, is_full ? 5 : 2, is_full ? 4e-3 : 2e-2);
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
