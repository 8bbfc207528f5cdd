#include "fit/tuning/tune.hpp"

#include <fmt/core.h>

#include <set>

#include "collectives/forecast/parallel.hpp"
#include "fit/timings/observation.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// A candidate forecast within this factor of the best could be the best.
constexpr double close_factor = 1.35;
constexpr std::size_t most_contenders = 4;
constexpr double share_for_contenders = 0.5;  ///< Of the time that is left.
constexpr double samples_wanted = 3;
constexpr double noise = 0.05;

struct Contender {
  TrialCall call;
  double forecast_us = 0;
  std::size_t place = 0;  ///< By forecast, among the candidates for its call.
};

class Tuner {
 public:
  Tuner(MeasurementSet probed, const FitOptions& fitting, SelectOptions selection,
        const Bench& bench)
      : measurements_(std::move(probed)),
        fitting_(fitting),
        selection_(std::move(selection)),
        bench_(bench) {}

  Tuning run() {
    refit();
    const std::vector<TrialCall> calls =
        affordable(contenders(), share_for_contenders * bench_.seconds_left());
    bench_.report_progress(
        fmt::format("timing the {} of {} candidates that the model cannot separate", calls.size(),
                    result_.candidates));
    if (!calls.empty())
      absorb(bench_.time_forced(calls, share_for_contenders * bench_.seconds_left()));
    bench_.report_progress("refitting, and selecting");
    refit();
    learn_ratios();
    selection_.adjustment = [this](const Problem& problem, const Choice& choice) {
      return ratio_near(problem, choice);
    };
    if (!selection_.least_gain) selection_.least_gain = noise / 2;
    result_.table = select(result_.machine, selection_);
    bench_.report_progress("running the library with and without the table");
    verify();
    return std::move(result_);
  }

 private:
  void absorb(const MeasurementSet& more) {
    measurements_.measurements.insert(measurements_.measurements.end(), more.measurements.begin(),
                                      more.measurements.end());
    for (const std::string& warning : more.warnings) add_once(measurements_.warnings, warning);
  }

  void refit() {
    FitResult fitted = fit_machine(measurements_, fitting_);
    result_.machine = std::move(fitted.machine);
    result_.warnings = measurements_.warnings;
    result_.assumed = fitted.assumed;
  }

  [[nodiscard]] Problem problem_of(const TrialCall& call) const {
    Request request = selection_.job;
    request.collective = call.collective;
    request.ranks = call.ranks;
    request.ppn = selection_.ranks_per_node[0];
    request.bytes = call.bytes;
    return problem_for(result_.machine, request);
  }

  [[nodiscard]] double forecast_us(const TrialCall& call) const {
    return choice_us(result_.machine, Model::sendrecv, problem_of(call), call.choice);
  }

  /// Every collective and rank count, at sizes that fall from the largest by factors of 4.
  [[nodiscard]] std::vector<TrialCall> grid() const {
    std::vector<TrialCall> calls;
    for (const Collective collective : selection_.collectives) {
      for (const Rank ranks : selection_.ranks) {
        for (Bytes bytes = selection_.largest_bytes / 8 * 8;
             bytes >= std::max<Bytes>(8, selection_.smallest_bytes); bytes = bytes / 32 * 8) {
          calls.push_back({collective, ranks, collective == Collective::barrier ? 0 : bytes});
          if (collective == Collective::barrier) break;
        }
      }
    }
    return calls;
  }

  std::vector<Contender> contenders() {
    const std::vector<TrialCall> calls = grid();
    std::vector<std::vector<Contender>> ranked(calls.size());
    parallel_for(calls.size(), [&](std::size_t index) {
      TrialCall call = calls[index];
      for (const Choice& choice :
           candidates_for(result_.machine, problem_of(call), selection_.expressible)) {
        call.choice = choice;
        if (runs_as_chosen(result_.machine, problem_of(call), choice))
          ranked[index].push_back({call, forecast_us(call)});
      }
      std::ranges::stable_sort(ranked[index], {}, &Contender::forecast_us);
    });
    std::vector<Contender> all;
    for (const std::vector<Contender>& candidates : ranked) {
      result_.candidates += candidates.size();
      // One setting of each algorithm: its timing corrects the forecasts of the others too.
      std::set<std::string> seen;
      std::vector<Contender> close;
      for (const Contender& each : candidates) {
        if (each.forecast_us > close_factor * candidates[0].forecast_us ||
            close.size() == most_contenders)
          break;
        if (seen.insert(each.call.choice.algorithm).second)
          close.push_back({each.call, each.forecast_us, close.size()});
      }
      if (close.size() > 1) all.insert(all.end(), close.begin(), close.end());
    }
    return all;
  }

  /// As many as fit in the time: the leading two of each call before any third, and quick calls
  /// before slow.
  static std::vector<TrialCall> affordable(std::vector<Contender> wanted, double budget_s) {
    std::ranges::stable_sort(wanted, {}, [](const Contender& each) {
      return std::pair(std::max<std::size_t>(each.place, 1), each.call.bytes);
    });
    constexpr double overhead_us = 2000;
    std::vector<TrialCall> calls;
    for (const Contender& each : wanted) {
      const double cost_s = (samples_wanted - 1) * (each.forecast_us + overhead_us) / 1e6;
      if (cost_s > budget_s) continue;
      budget_s -= cost_s;
      calls.push_back(each.call);
    }
    return calls;
  }

  void learn_ratios() {
    for (const Measurement& row : measurements_.measurements) {
      if (!row.collective()) continue;
      const TrialCall call = call_of(row);
      ratios_[{call.collective, call.ranks, call.choice.algorithm}].push_back(
          {call, row.time_us / forecast_us(call)});
      ++result_.timed;
    }
  }

  /// Measured over forecast for this algorithm at the sizes nearby, fading with distance.
  [[nodiscard]] double ratio_near(const Problem& problem, const Choice& choice) const {
    const auto known = ratios_.find({problem.collective, problem.ranks(), choice.algorithm});
    if (known == ratios_.end()) return 1;
    double sum = 0;
    double weights = 0;
    bool was_timed_so = false;
    for (const auto& [call, ratio] : known->second) {
      constexpr double reach_in_doublings = 2;
      const double distance = std::abs(std::log2(static_cast<double>(call.bytes + 1) /
                                                 static_cast<double>(problem.bytes() + 1)));
      const double weight = std::max(0.0, 1 - distance / reach_in_doublings);
      sum += weight * std::log(ratio);
      weights += weight;
      was_timed_so = was_timed_so || (weight > 0 && call.choice == choice);
    }
    // A setting that was timed is a surer thing than its untimed neighbours.
    return std::exp(sum / std::max(1.0, weights)) *
           (was_timed_so || weights == 0 ? 1 : 1 + noise / 2);
  }

  /// For each rule that changes something, the middle one of the grid's sizes that it covers.
  [[nodiscard]] std::vector<TrialCall> calls_to_verify() const {
    std::map<const Rule*, std::vector<TrialCall>> covered;
    std::vector<TrialCall> calls;
    for (const TrialCall& call : grid()) {
      const Rule* const rule = result_.table.rule_for(call.collective, call.ranks, call.bytes);
      if (rule != nullptr && !rule->choice.is_default()) covered[rule].push_back(call);
    }
    calls.reserve(covered.size());
    for (const auto& entry : covered) calls.push_back(entry.second[entry.second.size() / 2]);
    // Loading a table also turns off components such as han, which changes the ranges that keep the
    // default.
    if (selection_.ranks_per_node[0] > 1) {
      for (const TrialCall& call : grid()) {
        if (result_.table.choice_for(call.collective, call.ranks, call.bytes).is_default())
          calls.push_back(call);
      }
    }
    std::ranges::sort(calls);
    return calls;
  }

  void verify() {
    const std::vector<TrialCall> calls = calls_to_verify();
    if (calls.empty()) return;
    const auto by_call = [](const MeasurementSet& set) {
      std::map<TrialCall, Measurement> rows;
      for (const Measurement& row : set.measurements) rows[call_of(row)] = row;
      return rows;
    };
    const auto untouched = by_call(bench_.time_launch(calls, nullptr, bench_.seconds_left() / 2));
    const auto tuned = by_call(bench_.time_launch(calls, &result_.table, bench_.seconds_left()));
    std::vector<double> log_gains;
    for (TrialCall call : calls) {
      if (!untouched.contains(call) || !tuned.contains(call)) continue;
      const Measurement& before = untouched.at(call);
      const Measurement& after = tuned.at(call);
      call.choice = result_.table.choice_for(call.collective, call.ranks, call.bytes);
      const double margin =
          1 + std::max({noise, before.spread.value_or(0), after.spread.value_or(0)});
      const bool is_slower = after.time_us > before.time_us * margin;
      const bool is_faster = before.time_us > after.time_us * margin;
      const bool reverts =
          is_slower && !call.choice.is_default() && selection_.expressible.keeps_default;
      result_.verified.push_back(
          {call, before.time_us, after.time_us, reverts, !is_slower && !is_faster});
      log_gains.push_back(reverts ? 0 : std::log(before.time_us / after.time_us));
      if (reverts) revert(call);
    }
    if (!log_gains.empty()) result_.measured_gain = std::exp(mean_of(log_gains));
    if (result_.verified.size() < calls.size()) {
      result_.warnings.push_back(fmt::format("no time was left to verify {} rules; raise --budget",
                                             calls.size() - result_.verified.size()));
    }
    if (result_.measured_gain.value_or(1) < 1 - noise) {
      result_.warnings.emplace_back(
          "the untouched launch was faster than the table, as it can be with han or hcoll; do not "
          "activate it");
    }
  }

  void revert(const TrialCall& call) {
    const Rule* const slow = result_.table.rule_for(call.collective, call.ranks, call.bytes);
    for (Block& block : result_.table.blocks) {
      Block mended{block.collective, block.from_ranks, block.to_ranks, block.ranks_per_node};
      for (const Rule& rule : block.rules)
        mended.append(&rule == slow ? Rule{rule.from_bytes} : rule);
      if (std::ranges::any_of(block.rules, [&](const Rule& rule) { return &rule == slow; })) {
        block = mended;
        return;
      }
    }
  }

  MeasurementSet measurements_;
  const FitOptions& fitting_;
  SelectOptions selection_;
  const Bench& bench_;
  Tuning result_;
  std::map<std::tuple<Collective, Rank, std::string>, std::vector<std::pair<TrialCall, double>>>
      ratios_;
};

}  // namespace

TrialCall call_of(const Measurement& row) {
  return {row.collective().value_or(Collective::pingpong),
          row.ranks.value_or(0),
          row.bytes,
          {row.algorithm, row.segment_bytes.value_or(0), row.fanout}};
}

Tuning tune(MeasurementSet probed, const FitOptions& fitting, SelectOptions selection,
            const Bench& bench) {
  return Tuner(std::move(probed), fitting, std::move(selection), bench).run();
}

}  // namespace collcast
