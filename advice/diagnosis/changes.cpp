#include "advice/diagnosis/changes.hpp"

#include <cmath>

#include "advice/diagnosis/checks.hpp"
#include "models/statistics.hpp"

namespace collcast::diagnosis {
namespace {

/// Two healthy launches differ alike at many sizes, which neither run's own noise shows. Where
/// links set the time, they differ by this factor.
constexpr double launch_factor_of_links = 1.2;

/// A fault moves neighbouring sizes alike, and noise does not. So the usual step between the
/// changes of neighbours shows the noise, whether or not there is a fault.
double deviation_between_neighbours(const std::vector<Change>& changes) {
  std::vector<double> steps;
  for (std::size_t index = 1; index < changes.size(); ++index)
    steps.push_back(std::abs(changes[index].log_ratio - changes[index - 1].log_ratio));
  constexpr std::size_t least_steps = 4;
  // The median difference of two normal variables, in deviations of one.
  constexpr double median_step = 0.954;
  // Sizes that lie far apart differ by more than noise, and no noise hides a doubling.
  constexpr double most_noise = 0.23;
  return steps.size() < least_steps ? 0 : std::min(most_noise, median(steps) / median_step);
}

}  // namespace

/// Where latency sets it, they differ more: other switches lie between the nodes, and through the
/// kernel or shared memory it also matters which cores the ranks land on.
double launch_factor(const Series& series, const Sample& sample) {
  constexpr double of_switches = 1.5;
  const Sample& first = series.samples.front();
  if (first.bytes > kibibyte || sample.time_us > notable_factor * first.time_us)
    return launch_factor_of_links;
  const Measurement& row = series.row();
  const bool is_by_cores =
      is_within_node(row) == true || first.time_us > least_tcp_latency_us * fewest_steps(row);
  return is_by_cores && !row.gpu_buffers ? notable_factor : of_switches;
}

void for_each_real_change(const std::vector<Change>& changes, double sign,
                          const std::function<void(Sample&)>& mark) {
  constexpr double deviations = 3;
  const double noise = deviation_between_neighbours(changes);
  const auto has_moved = [&](const Change& change) {
    return sign * change.log_ratio > std::max(std::log(launch_factor_of_links),
                                              deviations * std::max(noise, change.own_deviation));
  };
  for (auto first = std::ranges::find_if(changes, has_moved); first != changes.end();) {
    const std::span run(first, std::find_if_not(first, changes.end(), has_moved));
    // A disturbance can hit one row, so a lone row must have moved twice as far.
    double witnesses = 0;
    for (const Change& change : run) {
      const double least = std::log(change.launch_factor);
      witnesses += std::floor(sign * change.log_ratio / std::max(least, deviations * noise));
    }
    for (const Change& change : run.first(witnesses >= 2 ? run.size() : 0)) mark(*change.sample);
    first = std::find_if(first + std::ssize(run), changes.end(), has_moved);
  }
}

}  // namespace collcast::diagnosis
