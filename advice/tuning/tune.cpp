#include "advice/tuning/tune.hpp"

#include "advice/tuning/checks.hpp"
#include "advice/tuning/program_trial.hpp"
#include "advice/tuning/search.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// Of the time for finding and checking rules. Checking needs more, as it takes many launches.
constexpr double share_for_search = 0.4;
/// A smaller gain is not worth a rule, even if it is real.
constexpr double usual_least_gain = 0.03;

/// Writes the table of the rules that are left, and the gain of just those.
void conclude_with(const std::vector<Proposal>& rules, const SelectOptions& selection,
                   Tuning& result) {
  result.table = table_of(rules, selection);
  std::vector<MeasuredGain> gains;
  for (VerifiedCall& each : result.verified) {
    if (each.call.choice.is_default()) continue;
    each.is_reverted = std::ranges::none_of(rules, [&](const Proposal& rule) {
      return rule.covers(each.call) && rule.call.choice == each.call.choice;
    });
    gains.push_back(each.is_reverted ? MeasuredGain{} : each.gain);
  }
  if (gains.empty()) return;
  // The calls shared their launches, so their errors are taken to add up and not to cancel.
  const auto geometric_mean = [&](double MeasuredGain::*part) {
    double sum = 0;
    for (const MeasuredGain& gain : gains) sum += std::log(gain.*part);
    return std::exp(sum / static_cast<double>(gains.size()));
  };
  result.measured_gain = result.table.gain = geometric_mean(&MeasuredGain::ratio);
  result.measured_gain_low = geometric_mean(&MeasuredGain::low);
  result.measured_gain_high = geometric_mean(&MeasuredGain::high);
}

void fill_in_defaults(SelectOptions& selection, const Machine& machine) {
  if (!selection.least_gain) selection.least_gain = usual_least_gain;
  if (!selection.job.library) selection.job.library = library_of(machine);
}

}  // namespace

TrialCall call_of(const Measurement& row) {
  return {row.collective().value_or(Collective::pingpong),
          row.ranks.value_or(0),
          row.bytes,
          {row.algorithm, row.segment_bytes.value_or(0), row.fanout}};
}

Tuning tune(MeasurementSet probed, const FitOptions& fitting, SelectOptions selection,
            const Bench& bench) {
  Tuning result;
  Survey survey(std::move(probed), fitting, bench, result);
  fill_in_defaults(selection, result.machine);
  const TrialPricer pricer{result.machine, selection};
  std::vector<TrialSite> sites = grid_sites(selection, selection.collectives);
  std::erase_if(sites,
                [&](const TrialSite& site) { return !selection.may_change(site.call.collective); });
  const std::vector<Proposal> proposals =
      propose_for_every_size(sites, pricer, survey, share_for_search * bench.seconds_left());
  const std::vector<TrialSite> every_call =
      grid_sites(selection, {all_collectives.begin(), all_collectives.end()});
  conclude_with(winners_among(proposals, every_call, pricer, bench, result), selection, result);
  result.table.further_gains = further_gains(sites, pricer);
  return result;
}

Tuning tune_for(const Profile& profile, MeasurementSet probed, const FitOptions& fitting,
                SelectOptions selection, const Bench& bench) {
  Tuning result{.warnings = profile.warnings};
  Bench for_rules = bench;
  if (bench.run_program) {
    const double reserved_s = seconds_for_program(bench, bench.seconds_left());
    for_rules.seconds_left = [&bench, reserved_s] { return bench.seconds_left() - reserved_s; };
  }
  Survey survey(std::move(probed), fitting, for_rules, result);
  fill_in_defaults(selection, result.machine);
  const TrialPricer pricer{result.machine, selection};
  const std::vector<TrialSite> sites = profile_sites(profile, pricer, result.warnings);
  const std::vector<Proposal> proposals =
      propose_for_sites(sites, pricer, survey, share_for_search * for_rules.seconds_left());
  std::vector<Proposal> rules = winners_among(proposals, sites, pricer, for_rules, result);
  if (bench.profile_program) drop_losers_in_program(rules, profile, selection, bench, result);
  if (bench.run_program && rules.empty()) {
    result.program = {0, bench.program_s, bench.program_s, MeasuredGain{}};
  } else if (bench.run_program) {
    const SelectionTable table = table_of(rules, selection);
    result.program = try_on_program(
        [&](bool is_tuned) { return bench.run_program(is_tuned ? &table : nullptr); }, bench,
        result.warnings);
    result.to_decide = result.program->to_decide;
    if (!result.to_decide.empty()) result.unproved = table_of(rules, selection);
    if (result.program->speedup.value_or(MeasuredGain{}).low <= 1) rules.clear();
  }
  conclude_with(rules, selection, result);
  result.table.further_gains = further_gains(sites, pricer);
  result.assumed.insert(result.assumed.end(), profile.assumed.begin(), profile.assumed.end());
  return result;
}

}  // namespace collcast
