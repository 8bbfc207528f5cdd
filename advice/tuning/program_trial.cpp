#include "advice/tuning/program_trial.hpp"

#include <fmt/format.h>

#include "advice/tuning/samples.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// The numbers of pairs of runs at which the trial may end. Each look at the times is one more
/// chance to be fooled by noise, so the looks are few and share the risk.
constexpr std::array<int, 3> looks = {runs_of_a_proof / 2, 7, 12};
/// A program that cannot gain this much is not worth more runs.
constexpr double negligible_speedup = 1.02;

bool is_decided(const std::optional<MeasuredGain>& speedup) {
  return speedup && (speedup->low > 1 || speedup->high < negligible_speedup);
}

std::string what_would_decide(const ProgramTrial& trial, double program_s) {
  if (trial.runs < 2 * looks.back()) {
    // The runs get half of the budget.
    return fmt::format(
        "only {} runs of the program were allowed, and up to {} may be needed; give --budget "
        "{:.0f} and no --runs, or a shorter input",
        trial.runs, 2 * looks.back(), 120 + 4 * (looks.back() + 1) * program_s);
  }
  return fmt::format(
      "the times of the program's {} runs differ by more than the rules change them; tune on nodes "
      "that nothing else uses, or with an input that spends more of its time in collectives",
      trial.runs);
}

double seconds_under(const Proposal& rule, const Profile& profile) {
  double seconds = 0;
  for (const ProfileEntry& entry : profile.entries) {
    if (rule.covers({entry.collective, entry.ranks, entry.bytes})) seconds += entry.network_s(0);
  }
  return seconds;
}

}  // namespace

double seconds_for_program(const Bench& bench, double left_s) {
  const double pair_s = 2 * bench.program_s;
  // Half of the time, or more if the first look needs it, but never all that finds the rules.
  constexpr double largest_share = 0.75;
  return std::min({(looks.back() + 1) * pair_s, std::max(left_s / 2, (looks.front() + 1) * pair_s),
                   largest_share * left_s});
}

void drop_losers_in_program(std::vector<Proposal>& rules, const Profile& untouched,
                            const SelectOptions& selection, const Bench& bench, Tuning& result) {
  // The trial's first look comes before this.
  if (rules.empty() || bench.runs_left() <= runs_of_a_proof ||
      bench.seconds_left() < (2 * looks.front() + 1) * bench.program_s)
    return;
  bench.report_progress("profiling the program under the rules");
  const std::optional<Profile> tuned = bench.profile_program(table_of(rules, selection));
  if (!tuned) return;
  std::erase_if(rules, [&](const Proposal& rule) {
    const double before_s = seconds_under(rule, untouched);
    const double after_s = seconds_under(rule, *tuned);
    if (after_s <= before_s) return false;
    result.warnings.push_back(fmt::format(
        "{} {} at {} was faster alone, but took {:.3g} s in place of {:.3g} s inside the program, "
        "so it was dropped",
        name_of(rule.call.collective), rule.call.choice.text(), format_bytes(rule.sizes.back()),
        after_s, before_s));
    return true;
  });
}

ProgramTrial try_on_program(const std::function<std::optional<double>(bool)>& run,
                            const Bench& bench, std::vector<std::string>& warnings) {
  ProgramTrial trial{.default_s = bench.program_s, .tuned_s = bench.program_s};
  const double start_s = bench.seconds_left();
  LaunchSamples samples;
  for (int pairs = 1; pairs <= looks.back(); ++pairs) {
    const double run_s =
        trial.runs == 0 ? bench.program_s : (start_s - bench.seconds_left()) / trial.runs;
    if (bench.seconds_left() < 2 * run_s || bench.runs_left() < 2) break;
    for (int turn = 0; turn < 2; ++turn) {
      const bool is_tuned = is_tuned_turn(trial.runs++);
      const std::optional<double> seconds = run(is_tuned);
      if (!seconds) {
        warnings.emplace_back("the program failed or hung under the rules, so they were dropped");
        trial.speedup.reset();
        return trial;
      }
      bench.report_progress(fmt::format("the program took {:.2f} s {} the rules", *seconds,
                                        is_tuned ? "with" : "without"));
      (is_tuned ? samples.tuned : samples.untouched).push_back(std::log(*seconds));
    }
    trial.default_s = std::exp(mean_of(samples.untouched));
    trial.tuned_s = std::exp(mean_of(samples.tuned));
    // An end for want of time stands in for the next look.
    trial.speedup = samples.gain(risk_of_90 / looks.size());
    if (std::ranges::count(looks, pairs) > 0 && is_decided(trial.speedup)) return trial;
  }
  if (!is_decided(trial.speedup)) trial.to_decide = what_would_decide(trial, bench.program_s);
  return trial;
}

}  // namespace collcast
