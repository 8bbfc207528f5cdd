#include <fmt/format.h>

#include <cmath>

#include "advice/tuning/search.hpp"
#include "collectives/forecast/parallel.hpp"

namespace collcast {
namespace {

/// A candidate forecast within this factor of the best could be the best.
constexpr double close_factor = 1.35;
constexpr std::size_t most_contenders = 4;

/// One setting of each algorithm that is close: its timing corrects the others' forecasts too. The
/// calls at which the default is forecast to lose most come first, and there it is timed as well.
std::vector<Entrant> close_calls(const std::vector<Entrant>& ranked) {
  const Entrant& usual =
      *std::ranges::find(ranked, Choice{}, [](const Entrant& each) { return each.call.choice; });
  const double at_stake = close_factor * usual.forecast_us / ranked[0].forecast_us - 1;
  std::set<std::string> seen;
  std::vector<Entrant> close;
  for (const Entrant& each : ranked) {
    const bool is_close =
        each.forecast_us <= close_factor * ranked[0].forecast_us && close.size() < most_contenders;
    if ((is_close || &each == &usual) && seen.insert(each.call.choice.algorithm).second)
      close.push_back({each.call, each.forecast_us,
                       std::max<double>(1, &each == &usual ? 1 : close.size()) *
                           std::sqrt(each.forecast_us) / at_stake});
  }
  return close.size() > 1 ? close : std::vector<Entrant>();
}

}  // namespace

std::vector<Proposal> propose_for_every_size(const std::vector<TrialSite>& sites,
                                             const TrialPricer& pricer, Survey& survey,
                                             double budget_s) {
  std::vector<std::vector<Entrant>> ranked(sites.size());
  parallel_for(sites.size(), [&](std::size_t index) {
    ranked[index] = ranked_choices(sites[index].call, pricer);
  });
  std::vector<Entrant> wanted;
  for (const std::vector<Entrant>& choices : ranked) {
    survey.count_candidates(choices.size());
    std::ranges::copy(close_calls(choices), std::back_inserter(wanted));
  }
  const std::vector<TrialCall> calls = affordable_calls(wanted, pricer, budget_s);
  survey.bench().report_progress(
      fmt::format("timing {} candidates that the model cannot separate", calls.size()));
  survey.time(calls, budget_s);
  survey.bench().report_progress("refitting, and selecting");
  survey.refit();
  return proposals_in(select(pricer.machine, pricer.selection), pricer);
}

}  // namespace collcast
