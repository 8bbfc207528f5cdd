#include "probes/mpi/sampler.hpp"

#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>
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

void sample(const Communicator& ranks, const std::vector<Trial>& trials, const SamplingPlan& plan,
            const std::function<void(const Measurement&)>& report) {
  std::vector<Series> open;
  open.reserve(trials.size());
  for (const Trial& trial : trials) open.push_back({&trial});
  std::mt19937 shuffler(plan.seed);
  // A few slow timings that never settle must not starve the many quick ones.
  const double most_us = 2e6 * plan.budget_s / static_cast<double>(trials.size());
  const double begin_us = now_us();
  double shown_s = -1;
  bool has_time = true;
  while (!open.empty() && has_time) {
    std::ranges::shuffle(open, shuffler);
    for (auto series = open.begin(); series != open.end() && has_time; ++series) {
      const double elapsed_s = ranks.largest(now_us() - begin_us) / 1e6;
      if (ranks.rank() == 0 && elapsed_s > 2 * shown_s + 1) {
        std::cerr << "probe: " << plan.title << ": " << trials.size() - open.size() << " of "
                  << trials.size() << " timings stable after " << std::lround(elapsed_s) << " s\n";
        shown_s = elapsed_s;
      }
      has_time = elapsed_s < plan.budget_s;
      if (has_time) take_sample(ranks, *series);
    }
    std::erase_if(open, [&](const Series& series) {
      const bool is_final =
          has_time ? series.is_stable(plan.least_samples, most_us) : !series.samples_us.empty();
      if (is_final) report(series.result());
      return is_final;
    });
  }
  if (ranks.rank() == 0 && !open.empty()) {
    std::cerr << "probe: " << plan.title << ": no time was left for " << open.size()
              << " timings; raise --budget\n";
  }
}

}  // namespace collcast::probe
