#include "probes/mpi/sampler.hpp"

#include <chrono>
#include <cmath>
#include <iostream>
#include <limits>
#include <thread>

#include "models/statistics.hpp"

namespace collcast::probe {
namespace {

/// Shorter things are repeated within a sample, and warmed up before it.
constexpr double batch_us = 50;
constexpr int most_repeats = 100;
/// After anything longer, links get this long at most to drain.
constexpr double long_us = 300;
constexpr double rest_us = 2000;
constexpr std::size_t most_samples = 401;
constexpr double stable_error = 0.005;

struct Series {
  const Trial* trial;
  std::vector<double> samples_us;
  double latest_us = 0;
  double spent_us = 0;
  bool has_run = false;

  [[nodiscard]] bool is_stable(int least_samples, double most_us) const {
    if (std::ssize(samples_us) < least_samples) return false;
    return samples_us.size() >= most_samples || spent_us >= most_us ||
           relative_spread(samples_us) <=
               stable_error * std::sqrt(static_cast<double>(samples_us.size()));
  }
  [[nodiscard]] Measurement result() const {
    constexpr double clock_resolution_us = 1e-3;
    Measurement measurement = trial->label;
    measurement.time_us = std::max(quantile(samples_us, trial->quantile), clock_resolution_us);
    measurement.spread = relative_spread(samples_us);
    measurement.samples = static_cast<int>(samples_us.size());
    return measurement;
  }
};

void take_sample(const Communicator& ranks, Series& series) {
  const auto run = [&](int repeats) {
    ranks.synchronise();
    return ranks.largest(series.trial->run(repeats));
  };
  if (!series.has_run) {
    series.has_run = true;
    pause_for(rest_us / 10);
    series.latest_us = run(1);
    // A cold start is lost in a run this long, and there is no time to waste on it.
    if (series.latest_us > 10 * rest_us) {
      series.samples_us.push_back(series.latest_us);
      return;
    }
  }
  if (series.latest_us < 10 * long_us) run(1);
  if (series.latest_us > long_us) pause_for(rest_us);
  series.latest_us = run(static_cast<int>(
      std::clamp(batch_us / std::max(series.latest_us, 1e-3), 1.0, 1.0 * most_repeats)));
  series.samples_us.push_back(series.latest_us);
  series.spent_us += series.latest_us + (series.latest_us > long_us ? rest_us : 0);
}

/// Divides each round's samples by how much slower than usual that round was.
void level_rounds(std::vector<Series>& all) {
  std::vector<std::vector<double>> slowdowns;
  for (const Series& series : all) {
    const double usual_us = std::max(median(series.samples_us), 1e-9);
    slowdowns.resize(std::max(slowdowns.size(), series.samples_us.size()));
    for (std::size_t round = 0; round < series.samples_us.size(); ++round)
      slowdowns[round].push_back(series.samples_us[round] / usual_us);
  }
  for (Series& series : all) {
    for (std::size_t round = 0; round < series.samples_us.size(); ++round)
      series.samples_us[round] /= std::max(median(slowdowns[round]), 1e-9);
  }
}

/// Visits the series that are still open, each time in a new order, within the budget.
class Rounds {
 public:
  Rounds(const Communicator& ranks, const std::vector<Trial>& trials, const SamplingPlan& plan)
      : ranks_(ranks), plan_(plan), shuffler_(plan.seed) {
    open.reserve(trials.size());
    for (const Trial& trial : trials) open.push_back({&trial});
  }

  /// False if the budget ended before the round did.
  bool run(const std::function<void(Series&)>& visit) {
    constexpr double quiet_s = 10;
    std::ranges::shuffle(open, shuffler_);
    for (Series& series : open) {
      const double elapsed_s = ranks_.largest(now_us() - begin_us_) / 1e6;
      if (ranks_.rank() == 0 && elapsed_s > shown_s_ + quiet_s && elapsed_s < plan_.budget_s) {
        std::cerr << "probe: timing " << plan_.title << ", " << std::lround(elapsed_s)
                  << " s of at most " << std::lround(std::ceil(plan_.budget_s)) << " s\n";
        shown_s_ = elapsed_s;
      }
      if (elapsed_s >= plan_.budget_s) return false;
      visit(series);
    }
    return true;
  }

  /// Reports the open series as they stand.
  void finish(const std::function<void(const Measurement&)>& report) const {
    std::size_t untimed = 0;
    for (const Series& series : open) {
      if (series.samples_us.empty()) {
        ++untimed;
      } else {
        report(series.result());
      }
    }
    if (ranks_.rank() == 0 && untimed > 0) {
      std::cerr << "probe: " << plan_.title << ": no time was left for " << untimed
                << " timings; raise --budget\n";
    }
  }

  std::vector<Series> open;

 private:
  const Communicator& ranks_;
  const SamplingPlan& plan_;
  std::mt19937 shuffler_;
  double begin_us_ = now_us();
  double shown_s_ = -1;
};

}  // namespace

double now_us() {
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

void pause_for(double duration_us) {
  for (const double end_us = now_us() + duration_us; now_us() < end_us;) std::this_thread::yield();
}

double time_us(const std::function<void()>& action) {
  const double before_us = now_us();
  const double begin_us = now_us();
  action();
  return std::max(0.0, now_us() - begin_us - std::min(begin_us - before_us, 0.1));
}

double steady_us(const Communicator& ranks, const std::function<void()>& action) {
  constexpr double stretch_us = 1500;
  double mean_us = stretch_us;
  // The first stretch finds the pace, and the second fills the caches and queues.
  for (int stretch = 0; stretch < 3; ++stretch) {
    const auto repeats = static_cast<int>(std::ceil(stretch_us / std::max(mean_us, 0.1)));
    mean_us = ranks.largest(time_us([&] {
      for (int repeat = 0; repeat < repeats; ++repeat) action();
    })) / repeats;
    if (stretch == 1 && repeats == 1) break;
  }
  return mean_us;
}

void sample(const Communicator& ranks, const std::vector<Trial>& trials, const SamplingPlan& plan,
            const std::function<void(const Measurement&)>& report) {
  Rounds rounds(ranks, trials, plan);
  // A few slow timings that never settle must not starve the many quick ones.
  const double most_us = 2e6 * plan.budget_s / static_cast<double>(trials.size());
  while (!rounds.open.empty() && rounds.run([&](Series& series) { take_sample(ranks, series); })) {
    std::erase_if(rounds.open, [&](const Series& series) {
      const bool is_final = series.is_stable(plan.least_samples, most_us);
      if (is_final) report(series.result());
      return is_final;
    });
  }
  rounds.finish(report);
}

void compare(const Communicator& ranks, const std::vector<Trial>& trials, const SamplingPlan& plan,
             const std::function<void(const Measurement&)>& report) {
  Rounds rounds(ranks, trials, plan);
  const auto is_stable = [&](const Series& series) {
    return series.is_stable(plan.least_samples, std::numeric_limits<double>::infinity());
  };
  const auto take = [&](Series& series) {
    series.samples_us.push_back(ranks.largest(series.trial->run(1)));
  };
  while (rounds.run(take) && !std::ranges::all_of(rounds.open, is_stable)) {
  }
  if (rounds.open.size() > 2) level_rounds(rounds.open);
  rounds.finish(report);
}

}  // namespace collcast::probe
