#include <fmt/format.h>

#include "advice/tuning/search.hpp"
#include "collectives/forecast/parallel.hpp"

namespace collcast {
namespace {

/// A site with less of the collectives' time than this cannot repay its share of the budget.
constexpr double least_site_share = 0.005;
/// The model is seldom wrong by more, so what it puts this far behind the default is not raced.
constexpr double hopeless_over_default = 2;
constexpr std::size_t most_in_heat = 12;
constexpr std::size_t most_in_final = 3;
constexpr double share_for_heats = 0.65;
/// A choice this close to the best is taken if it continues the rule before.
constexpr double worth_another_rule = 1.03;

/// The candidates of one site, and their times.
struct Race {
  TrialSite site;
  std::vector<Entrant> runners;
  std::map<Choice, double> times_us;

  [[nodiscard]] double time_us(const Choice& choice) const {
    const auto found = times_us.find(choice);
    return found == times_us.end() ? never_us : found->second;
  }
};

bool is_same_block(const TrialCall& one, const TrialCall& other) {
  return one.collective == other.collective && one.ranks == other.ranks;
}

/// A table tells communicators apart by their size alone, so of each size the layout with most time
/// is the one aimed at.
std::vector<Race> races_for(const std::vector<TrialSite>& sites, const SelectOptions& selection) {
  double total_s = 0;
  std::map<std::pair<Collective, Rank>, std::map<Rank, double>> by_layout;
  for (const TrialSite& site : sites) {
    total_s += site.network_s;
    by_layout[{site.call.collective, site.call.ranks}][site.call.ranks_per_node] += site.network_s;
  }
  std::vector<Race> races;
  for (const TrialSite& site : sites) {
    const auto heaviest =
        std::ranges::max_element(by_layout.at({site.call.collective, site.call.ranks}), {},
                                 [](const auto& layout) { return layout.second; });
    if (site.network_s > least_site_share * total_s &&
        heaviest->first == site.call.ranks_per_node && selection.may_change(site.call.collective))
      races.push_back({site});
  }
  return races;
}

/// The default, then each algorithm at its best setting, then the other settings.
std::vector<Entrant> heat_of(std::vector<Entrant> ranked, const TrialSite& site) {
  const auto usual =
      std::ranges::find(ranked, Choice{}, [](const Entrant& each) { return each.call.choice; });
  const double default_us = usual->forecast_us;
  std::rotate(ranked.begin(), usual, usual + 1);
  std::erase_if(ranked, [&](const Entrant& each) {
    return each.forecast_us > hopeless_over_default * default_us;
  });
  std::set<std::string> seen;
  std::vector<Entrant> heat;
  std::vector<Entrant> repeats;
  for (const Entrant& each : ranked)
    (seen.insert(each.call.choice.algorithm).second ? heat : repeats).push_back(each);
  heat.insert(heat.end(), repeats.begin(), repeats.end());
  heat.resize(std::min(heat.size(), most_in_heat));
  // Seconds of the budget for each second of the program at stake, and less hope further down.
  for (std::size_t place = 0; place < heat.size(); ++place)
    heat[place].priority =
        static_cast<double>(std::max<std::size_t>(place, 1)) * default_us / site.network_s;
  return heat;
}

/// Times the runners, and keeps those that were timed, each with the mean of its logarithms.
void run_round(std::vector<Race>& races, const char* what, const TrialPricer& pricer,
               Survey& survey, double budget_s) {
  std::vector<Entrant> all;
  for (const Race& race : races) {
    if (race.runners.size() > 1) all.insert(all.end(), race.runners.begin(), race.runners.end());
  }
  const std::vector<TrialCall> calls = affordable_calls(all, pricer, budget_s);
  if (calls.empty()) return;
  survey.bench().report_progress(
      fmt::format("timing {} {} for the program's {} heaviest kinds of call", calls.size(), what,
                  races.size()));
  // More than this only makes a figure steadier than the next launch will bear out.
  constexpr double most_samples_each = 25;
  double useful_s = 2;
  for (const TrialCall& call : calls) useful_s += most_samples_each * pricer.sample_s(call);
  const MeasurementSet timed = survey.time(calls, std::min(budget_s, useful_s));
  for (Race& race : races) {
    for (const Entrant& runner : race.runners) {
      const Measurement* const row = row_for(timed, runner.call);
      if (row == nullptr) continue;
      const auto [known, is_first] = race.times_us.emplace(runner.call.choice, row->time_us);
      if (!is_first) known->second = std::sqrt(known->second * row->time_us);
    }
  }
}

/// Leaves the default, and the few that beat it by most.
void keep_finalists(Race& race) {
  const double default_us = race.time_us({});
  const auto time_of = [&](const Entrant& each) { return race.time_us(each.call.choice); };
  std::erase_if(race.runners, [&](const Entrant& each) {
    return !each.call.choice.is_default() &&
           (time_of(each) >= default_us || default_us == never_us);
  });
  std::ranges::stable_sort(race.runners.begin() + 1, race.runners.end(), {}, time_of);
  race.runners.resize(std::min(race.runners.size(), 1 + most_in_final));
}

/// Where the rule for `site` may reach: half way, in ratio, to the program's next sizes.
void set_reach(Proposal& proposal, const std::vector<TrialSite>& sites) {
  const auto between = [](Bytes low, Bytes high) {
    return std::clamp<Bytes>(
        std::llround(std::sqrt(static_cast<double>(low) * static_cast<double>(high))), low,
        high - 1);
  };
  proposal.ceiling_bytes = max_bytes;
  for (const TrialSite& site : sites) {
    if (!is_same_block(site.call, proposal.call)) continue;
    if (site.last_bytes < proposal.first_bytes)
      proposal.floor_bytes =
          std::max(proposal.floor_bytes, between(site.last_bytes, proposal.first_bytes) + 1);
    if (site.first_bytes > proposal.last_bytes)
      proposal.ceiling_bytes =
          std::min(proposal.ceiling_bytes, between(proposal.last_bytes, site.first_bytes));
  }
}

std::vector<Proposal> proposals_from(const std::vector<Race>& races,
                                     const std::vector<TrialSite>& sites, double least_gain) {
  std::vector<Proposal> proposals;
  for (const Race& race : races) {
    const TrialSite& site = race.site;
    TrialCall best = std::ranges::min(race.runners, {}, [&](const Entrant& each) {
                       return race.time_us(each.call.choice);
                     }).call;
    const double best_us = race.time_us(best.choice);
    if (best.choice.is_default() || race.time_us({}) < (1 + least_gain) * best_us) continue;
    const bool continues =
        !proposals.empty() && is_same_block(proposals.back().call, best) &&
        race.time_us(proposals.back().call.choice) <= worth_another_rule * best_us &&
        std::ranges::none_of(sites, [&](const TrialSite& other) {
          return is_same_block(other.call, best) &&
                 other.first_bytes > proposals.back().last_bytes &&
                 other.last_bytes < site.first_bytes;
        });
    if (!continues) {
      proposals.push_back({.call = best,
                           .first_bytes = site.first_bytes,
                           .sizes = {site.first_bytes},
                           .ceiling_ranks = best.ranks,
                           .last_ranks = best.ranks});
    }
    Proposal& proposal = proposals.back();
    proposal.last_bytes = site.last_bytes;
    for (const Bytes bytes : {site.call.bytes, site.last_bytes}) {
      if (bytes > proposal.sizes.back()) proposal.sizes.push_back(bytes);
    }
  }
  for (Proposal& proposal : proposals) set_reach(proposal, sites);
  return proposals;
}

}  // namespace

std::vector<Proposal> propose_for_sites(const std::vector<TrialSite>& sites,
                                        const TrialPricer& pricer, Survey& survey,
                                        double budget_s) {
  const double left_after_s = survey.bench().seconds_left() - budget_s;
  std::vector<Race> races = races_for(sites, pricer.selection);
  parallel_for(races.size(), [&](std::size_t index) {
    races[index].runners = ranked_choices(races[index].site.call, pricer);
  });
  for (Race& race : races) {
    survey.count_candidates(race.runners.size());
    race.runners = heat_of(race.runners, race.site);
  }
  run_round(races, "candidates", pricer, survey, share_for_heats * budget_s);
  for (Race& race : races) keep_finalists(race);
  run_round(races, "finalists", pricer, survey, survey.bench().seconds_left() - left_after_s);
  survey.refit();
  return proposals_from(races, sites, pricer.selection.least_gain.value_or(0));
}

}  // namespace collcast
