#include "collectives/forecast/sweep.hpp"

#include <map>

#include "collectives/forecast/forecaster.hpp"
#include "collectives/forecast/parallel.hpp"

namespace collcast {
namespace {

std::string reversal_cause(const Forecast& shorter, const Forecast& longer) {
  if (shorter.effective_algorithm != longer.effective_algorithm)
    return "it changes from " + shorter.effective_algorithm + " to " + longer.effective_algorithm;
  const auto physics_us = [](const Forecast& each) {
    return each.time_us - each.breakdown.correction_us;
  };
  return physics_us(longer) >= physics_us(shorter) ? "as the timings show"
                                                   : "its messages change protocol or algorithm";
}

}  // namespace

Bytes first_size_where(const std::function<bool(Bytes)>& holds, Bytes low, Bytes high, Bytes unit,
                       double precision) {
  while (static_cast<double>(high - low) > precision * static_cast<double>(low)) {
    const Bytes middle = std::max(low / unit + 1, (low + high) / 2 / unit) * unit;
    if (middle >= high) break;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

std::vector<std::size_t> cheapest_path(std::vector<std::vector<double>> costs, double penalty) {
  const auto best_of = [](const std::vector<double>& row) {
    return static_cast<std::size_t>(std::ranges::min_element(row) - row.begin());
  };
  for (std::size_t step = 1; step < costs.size(); ++step) {
    const double switched = costs[step - 1][best_of(costs[step - 1])] + penalty;
    for (std::size_t choice = 0; choice < costs[step].size(); ++choice)
      costs[step][choice] += std::min(costs[step - 1][choice], switched);
  }
  std::vector<std::size_t> path(costs.size(), best_of(costs.back()));
  for (std::size_t step = costs.size() - 1; step-- > 0;) {
    const std::size_t best = best_of(costs[step]);
    path[step] = costs[step][path[step + 1]] <= costs[step][best] + penalty ? path[step + 1] : best;
  }
  return path;
}

std::vector<RankCrossover> rank_crossovers(const Sweep& result) {
  std::map<std::pair<Bytes, Rank>, const std::vector<Forecast>*> by_size;
  for (const SweepPoint& point : result.points) {
    if (!point.prediction.forecasts.empty())
      by_size[{point.bytes, point.ranks}] = &point.prediction.forecasts;
  }
  std::vector<RankCrossover> found;
  RankCrossover last{.bytes = -1};
  for (const auto& [place, forecasts] : by_size) {
    const Forecast& best = forecasts->front();
    const auto holder = std::ranges::find(*forecasts, last.to, &Forecast::algorithm);
    const bool goes_on = place.first == last.bytes;
    // A tie leaves the winner as it was.
    const bool holds = goes_on && holder != forecasts->end() && holder->time_us <= best.time_us;
    last = {place.first, last.ranks, place.second, last.to, holds ? last.to : best.algorithm};
    if (goes_on && !holds) found.push_back(last);
  }
  return found;
}

std::optional<std::string> reversal_warning(const Sweep& result) {
  // Less is within the fast paths' tolerance, or a timing's noise.
  constexpr double least_drop = 0.03;
  std::map<std::string, std::string> first_reversals;
  for (std::size_t index = 1; index < result.points.size(); ++index) {
    const SweepPoint& point = result.points[index];
    if (point.ranks != result.points[index - 1].ranks) continue;
    const std::vector<Forecast>& shorter = result.points[index - 1].prediction.forecasts;
    for (const Forecast& longer : point.prediction.forecasts) {
      const auto before = std::ranges::find(shorter, longer.algorithm, &Forecast::algorithm);
      if (before == shorter.end() || longer.time_us >= (1 - least_drop) * before->time_us) continue;
      first_reversals.try_emplace(longer.algorithm, longer.algorithm + " at " +
                                                        format_bytes(point.bytes) + " (" +
                                                        reversal_cause(*before, longer) + ")");
    }
  }
  if (first_reversals.empty()) return std::nullopt;
  std::vector<std::string> items;
  items.reserve(first_reversals.size());
  for (const auto& each : first_reversals) items.push_back(each.second);
  return "quicker than at the size before: " + join(items, ", ");
}

Sweep sweep(const Machine& machine, const Request& request, const std::vector<Rank>& ranks,
            std::vector<Bytes> sizes, bool finds_crossovers) {
  return sweep_with(machine, request, ranks, std::move(sizes), nullptr, finds_crossovers);
}

Sweep sweep_with(const Machine& machine, const Request& request, const std::vector<Rank>& ranks,
                 std::vector<Bytes> sizes, const Contender& contender, bool finds_crossovers) {
  if (ranks.size() * sizes.size() > max_sweep_points) {
    throw Error("a sweep has a limit of " + std::to_string(max_sweep_points) +
                " combinations of ranks and bytes");
  }
  std::ranges::sort(sizes);
  const auto request_at = [&](Rank count, Bytes bytes) {
    Request point = request;
    point.ranks = count;
    point.bytes = bytes;
    return point;
  };
  Sweep result;
  for (const Rank count : ranks) {
    for (const Bytes bytes : sizes) {
      // A bad point is refused before any other is priced.
      if (!result.points.empty()) problem_for(machine, request_at(count, bytes));
      result.points.push_back({count, bytes});
    }
  }
  std::string contender_name;
  parallel_for(result.points.size(), [&](std::size_t index) {
    SweepPoint& point = result.points[index];
    const Request call = request_at(point.ranks, point.bytes);
    point.prediction = predict(machine, call);
    if (!contender) return;
    Forecast forecast = contender(call);
    if (index == 0) contender_name = forecast.algorithm;
    for (const std::string& note : forecast.assumed) add_once(point.prediction.assumed, note);
    std::vector<Forecast>& forecasts = point.prediction.forecasts;
    const auto place =
        std::ranges::upper_bound(forecasts, forecast.time_us, {}, &Forecast::time_us);
    forecasts.insert(place, std::move(forecast));
  });

  if (!finds_crossovers) return result;

  std::vector<Bytes> lower_sizes;
  for (std::size_t index = 1; index < result.points.size(); ++index) {
    const std::vector<Forecast>& before = result.points[index - 1].prediction.forecasts;
    const std::vector<Forecast>& after = result.points[index].prediction.forecasts;
    if (index % sizes.size() == 0 || before.empty() || after.empty() ||
        before[0].algorithm == after[0].algorithm)
      continue;
    result.crossovers.push_back({result.points[index].ranks, result.points[index].bytes,
                                 before[0].algorithm, after[0].algorithm});
    lower_sizes.push_back(result.points[index - 1].bytes);
  }
  parallel_for(result.crossovers.size(), [&](std::size_t index) {
    Crossover& crossover = result.crossovers[index];
    const auto time_us = [&](const std::string& algorithm, Bytes bytes) {
      Request point = request_at(crossover.ranks, bytes);
      if (contender && algorithm == contender_name) return contender(point).time_us;
      point.algorithm = algorithm;
      return predict(machine, point).forecasts.at(0).time_us;
    };
    constexpr Rank most_ranks_to_the_element = 4096;
    crossover.bytes = first_size_where(
        [&](Bytes bytes) { return time_us(crossover.to, bytes) < time_us(crossover.from, bytes); },
        lower_sizes[index], crossover.bytes, width_of(request.datatype.value_or(Datatype::float64)),
        crossover.ranks <= most_ranks_to_the_element ? 0 : 0.05);
  });
  return result;
}

}  // namespace collcast
