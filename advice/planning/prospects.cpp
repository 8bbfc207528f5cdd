#include "advice/planning/prospects.hpp"

#include <cmath>
#include <set>

#include "advice/selection/judgement.hpp"
#include "advice/selection/planned_candidates.hpp"

namespace collcast {
namespace {

constexpr std::size_t most_shortlisted = 5;
/// The forecast is seldom so wrong that what it puts this far behind the best wins.
constexpr double out_of_the_running = 3;
/// Of the logarithm of one call's time, until the calls themselves say more.
constexpr double usual_scatter = 0.15;
/// A time this far from its fellows is a stall, which says nothing of the algorithm.
constexpr double widest_scatter = 0.5;
/// More timings do not remove what differs between runs.
constexpr double scatter_between_runs = 0.02;
/// Timings overrule a forecast sooner than its own interval would let them.
constexpr double least_doubt_in_a_forecast = 0.3;

/// Of two times the shorter counts, since noise only adds.
double typical(std::vector<double> log_times) {
  std::ranges::sort(log_times);
  return log_times[(log_times.size() - 1) / 2];
}

double scatter_of(const SeenCalls& seen) {
  double freedom = 2;
  double squares = freedom * usual_scatter * usual_scatter;
  for (const auto& [choice, log_times] : seen.log_times_us) {
    const double middle = typical(log_times);
    for (const double each : log_times)
      squares += std::pow(std::min(std::abs(each - middle), widest_scatter), 2);
    freedom += static_cast<double>(log_times.size()) - 1;
  }
  return std::sqrt(squares / freedom);
}

/// The forecast gain and the timed one, each weighed by its precision.
void weigh_timings(Prospect& prospect, const SeenCalls& seen) {
  const auto own = static_cast<double>(seen.times_of(prospect.choice));
  const auto usual = static_cast<double>(seen.times_of({}));
  if (own == 0 || usual == 0) return;
  constexpr double variance_of_a_median = 1.57;
  const double timed =
      typical(seen.log_times_us.at({})) - typical(seen.log_times_us.at(prospect.choice));
  const double timed_weight =
      1 / (variance_of_a_median * std::pow(scatter_of(seen), 2) * (1 / own + 1 / usual) +
           scatter_between_runs * scatter_between_runs);
  const double forecast_weight =
      std::pow(std::max(prospect.gain.deviation, least_doubt_in_a_forecast), -2);
  const double weight = timed_weight + forecast_weight;
  prospect = {
      prospect.choice,
      {std::exp((timed * timed_weight + std::log(prospect.gain.value) * forecast_weight) / weight),
       1 / std::sqrt(weight)},
      true};
}

}  // namespace

std::size_t SeenCalls::times_of(const Choice& choice) const {
  const auto found = log_times_us.find(choice);
  return found == log_times_us.end() ? 0 : found->second.size();
}

const Prospect* Prospects::winner(double least_gain) const {
  const Prospect* best = nullptr;
  for (const Prospect& each : all) {
    if (each.gain.low() > 1 + least_gain && (best == nullptr || each.gain.low() > best->gain.low()))
      best = &each;
  }
  return best;
}

Problem Prospector::problem_of(PlannedCall call, const Layout& layout, Bytes bytes) const {
  return forecaster_.problem_for({.collective = call.collective,
                                  .ranks = layout.ranks,
                                  .ppn = layout.ranks_per_node,
                                  .bytes = bytes,
                                  .library = selection_.job.library,
                                  .placement = layout.placement});
}

std::vector<std::pair<double, Choice>> Prospector::ranked(PlannedCall call,
                                                          const Problem& problem) const {
  std::vector<std::pair<double, Choice>> choices;
  if (call.form == PlannedCall::Form::uneven) {
    for (const char* const name : call.collective == Collective::alltoall
                                      ? std::array{"linear", "pairwise"}
                                      : std::array{"ring", "bruck"})
      choices.emplace_back(1, planned_choice(call, {name}));
    return choices;
  }
  constexpr Effort rough{.simulated = 256, .swept = 1 << 14, .sensitivities = false};
  for (const Choice& choice : planned_candidates(forecaster_, problem)) {
    if (!runs_as_chosen(forecaster_, problem, choice)) continue;
    if (const auto forecast = forecaster_.forecast(problem, choice, Statistic::max, rough))
      choices.emplace_back(forecast->time_us, choice);
  }
  std::ranges::stable_sort(choices, {}, &std::pair<double, Choice>::first);
  return choices;
}

std::vector<Choice> Prospector::shortlist(PlannedCall call, const Layout& layout,
                                          Bytes bytes) const {
  const std::vector<std::pair<double, Choice>> choices =
      ranked(call, problem_of(call, layout, bytes));
  std::vector<Choice> list;
  std::set<std::string> names;
  // Each algorithm at its best setting comes before any second setting.
  for (const bool takes_repeats : {false, true}) {
    for (const auto& [time_us, choice] : choices) {
      if (list.size() < most_shortlisted && time_us <= out_of_the_running * choices[0].first &&
          (takes_repeats ? std::ranges::count(list, choice) == 0
                         : names.insert(choice.algorithm).second))
        list.push_back(choice);
    }
  }
  // A call that is made only twice then compares the favourite with the default.
  list.insert(list.begin() + (list.empty() ? 0 : 1), Choice{});
  return list;
}

Prospects Prospector::of(const LikeCalls& calls, const SeenCalls& seen) const {
  using Form = PlannedCall::Form;
  const Problem problem = problem_of(calls.call, calls.layout(), seen.bytes.last);
  const Judge judge(forecaster_, problem);
  Prospects result{.default_us = seen.times_of({}) > 0 ? std::exp(typical(seen.log_times_us.at({})))
                                                       : judge.of({}).default_us};
  if (seen.obstacle) return result;
  if (calls.call.form == Form::nonblocking) {
    if (const std::optional<SteeredChoice> found = steered_choice(forecaster_, problem))
      result.all = {{found->choice, found->gain}};
    return result;
  }
  const std::vector<std::pair<double, Choice>> choices = ranked(calls.call, problem);
  std::optional<double> best_us;
  for (const auto& [time_us, choice] : choices) {
    if (seen.needs_order && !choice.entry->is(Algorithm::keeps_order)) continue;
    best_us = best_us.value_or(time_us);
    if (time_us > out_of_the_running * *best_us && seen.times_of(choice) == 0) continue;
    // Nothing forecasts a call whose sizes are unknown.
    Prospect prospect{choice, calls.call.form == Form::uneven ? Ratio{1, least_doubt_in_a_forecast}
                                                              : judge.of(choice).gain};
    weigh_timings(prospect, seen);
    result.all.push_back(prospect);
  }
  std::ranges::stable_sort(result.all, std::greater<>(),
                           [](const Prospect& each) { return each.gain.value; });
  return result;
}

bool Prospector::is_ahead(const LikeCalls& calls, const Choice& choice, Bytes bytes) const {
  const Problem problem = problem_of(calls.call, calls.layout(), bytes);
  if (calls.call.form == PlannedCall::Form::nonblocking)
    return steered_choice(forecaster_, problem).value_or(SteeredChoice{}).choice == choice;
  return runs_as_chosen(forecaster_, problem, choice) &&
         Judge(forecaster_, problem).of(choice).is_likely_win();
}

}  // namespace collcast
