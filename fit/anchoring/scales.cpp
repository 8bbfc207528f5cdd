#include "fit/anchoring/scales.hpp"

#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>

#include <Eigen/Cholesky>
#include <memory>

#include "collectives/forecast/parallel.hpp"
#include "collectives/forecast/residual_kernel.hpp"
#include "fit/sample.hpp"

namespace collcast {
namespace {

/// Timings far apart say little of each other, so the likelihood is summed over tiles of near ones.
/// That keeps the work linear, and a few thousand timings settle the scales.
constexpr std::size_t most_in_tile = 128;
constexpr std::size_t most_tiles = 64;

struct SitedResidual {
  Site site;
  std::size_t job = 0;
  double log_ratio = 0;
};
using Tile = std::vector<SitedResidual>;

std::vector<Tile> tiles_of(const AnchoredCollective& anchors) {
  const SiteMap map(anchors);
  std::vector<Tile> tiles(1);
  for (std::size_t choice = 0; choice < anchors.choices.size(); ++choice) {
    for (const AnchoredCurve& curve : anchors.choices[choice].curves) {
      const Site site = map.of_curve(choice, curve);
      for (const Anchor& each : curve.timings)
        tiles[0].push_back({at_size(site, each.bytes, each.runs), curve.job, each.log_ratio});
    }
  }
  // Tiles are halved across their longer side.
  for (std::size_t index = 0; index < tiles.size();) {
    Tile& tile = tiles[index];
    if (tile.size() <= most_in_tile) {
      ++index;
      continue;
    }
    const auto by_size = [](const SitedResidual& each) { return each.site.size_mark; };
    const auto by_job = [](const SitedResidual& each) {
      return each.site.nodes_mark * each.site.crowding_mark;
    };
    const auto extent = [&](const auto& mark) {
      const auto [least, most] = std::ranges::minmax(tile, {}, mark);
      return mark(most) / mark(least);
    };
    if (extent(by_size) >= extent(by_job)) {
      std::ranges::stable_sort(tile, {}, by_size);
    } else {
      std::ranges::stable_sort(tile, {}, by_job);
    }
    Tile upper(tile.begin() + std::ssize(tile) / 2, tile.end());
    tile.resize(tile.size() / 2);
    tiles.push_back(std::move(upper));
  }
  return sample_of(tiles, most_tiles);
}

/// Minus the logarithm of the posterior. Its variables are the parts' deviations, the choices'
/// scales and the jobs' scales, each in deviations of its prior.
class ScalePosterior : public ceres::FirstOrderFunction {
 public:
  explicit ScalePosterior(const AnchoredCollective& anchors)
      : tiles_(tiles_of(anchors)), first_job_(first_choice + anchors.choices.size()) {
    for (const ResidualPart& part : residual_parts) usual_.push_back(part.usual_deviation);
    for (const AnchoredChoice& choice : anchors.choices) usual_.push_back(choice.scale);
    for (const AnchoredJob& job : anchors.jobs) usual_.push_back(job.scale);
  }

  [[nodiscard]] int NumParameters() const override { return static_cast<int>(usual_.size()); }

  bool Evaluate(const double* variables, double* cost, double* gradient) const override {
    const std::vector<double> scales = scales_at(variables);
    std::vector<double> costs(tiles_.size());
    Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(NumParameters(), std::ssize(tiles_));
    parallel_for(tiles_.size(), [&](std::size_t index) {
      costs[index] = misfit_of(tiles_[index], scales, slopes.col(Eigen::Index(index)).data());
    });
    const Eigen::Map<const Eigen::VectorXd> point(variables, NumParameters());
    *cost = point.squaredNorm() / 2;
    for (const double each : costs) *cost += each;
    if (gradient != nullptr)
      Eigen::Map<Eigen::VectorXd>(gradient, NumParameters()) =
          point + prior::part_size * slopes.rowwise().sum();
    return std::isfinite(*cost);
  }

  void store(const double* variables, AnchoredCollective& anchors) const {
    const std::vector<double> scales = scales_at(variables);
    auto next = scales.begin();
    for (double& deviation : anchors.deviations) deviation = *next++;
    for (AnchoredChoice& choice : anchors.choices) choice.scale = *next++;
    for (AnchoredJob& job : anchors.jobs) job.scale = *next++;
  }

 private:
  static constexpr std::size_t first_choice = residual_parts.size();

  [[nodiscard]] std::vector<double> scales_at(const double* variables) const {
    std::vector<double> scales = usual_;
    for (std::size_t index = 0; index < scales.size(); ++index)
      scales[index] *=
          std::exp(prior::part_size * std::clamp(variables[index], -prior::farthest_part_size,
                                                 prior::farthest_part_size));
    return scales;
  }

  /// Minus the log likelihood of one tile. Adds its derivative by the logarithm of each scale.
  double misfit_of(Tile tile, const std::vector<double>& scales, double* slopes) const {
    PartValues deviations{};
    std::copy_n(scales.begin(), deviations.size(), deviations.begin());
    const auto count = std::ssize(tile);
    Eigen::VectorXd residuals(count);
    Eigen::MatrixXd covariance(count, count);
    for (Eigen::Index row = 0; row < count; ++row) {
      Site& site = tile[row].site;
      site.choice_scale = scales[first_choice + site.choice];
      site.job_scale = scales[first_job_ + tile[row].job];
      residuals(row) = tile[row].log_ratio;
      for (Eigen::Index column = 0; column <= row; ++column)
        covariance(row, column) = residual_covariance(deviations, site, tile[column].site);
    }
    const Eigen::LLT<Eigen::MatrixXd> factor(covariance);
    const Eigen::MatrixXd inverse = factor.solve(Eigen::MatrixXd::Identity(count, count));
    const Eigen::VectorXd pulls = inverse * residuals;
    for (Eigen::Index row = 0; row < count; ++row) {
      for (Eigen::Index column = 0; column <= row; ++column) {
        const double weight =
            (inverse(row, column) - pulls(row) * pulls(column)) * (row == column ? 1 : 2);
        const PartValues parts = part_covariances(tile[row].site, tile[column].site);
        for (std::size_t part = 0; part < parts.size(); ++part) {
          const double slope = weight * deviations[part] * deviations[part] * parts[part];
          slopes[part] += slope;
          if (residual_parts[part].owner == ResidualPart::Owner::choice)
            slopes[first_choice + tile[row].site.choice] += slope;
          if (residual_parts[part].reach == ResidualPart::Reach::job)
            slopes[first_job_ + tile[row].job] += slope;
        }
      }
    }
    return residuals.dot(pulls) / 2 + factor.matrixLLT().diagonal().array().log().sum();
  }

  std::vector<Tile> tiles_;
  std::size_t first_job_;
  std::vector<double> usual_;
};

}  // namespace

void choose_scales(AnchoredCollective& anchors) {
  auto owned = std::make_unique<ScalePosterior>(anchors);
  const ScalePosterior& posterior = *owned;
  const ceres::GradientProblem problem(owned.release());
  std::vector<double> variables(posterior.NumParameters());
  ceres::GradientProblemSolver::Options options;
  options.max_num_iterations = 15;
  options.function_tolerance = 1e-4;
  options.logging_type = ceres::SILENT;
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, problem, variables.data(), &summary);
  posterior.store(variables.data(), anchors);
}

}  // namespace collcast
