#include <fmt/format.h>

#include "cli/output/forecast_reply.hpp"
#include "cli/report/parts.hpp"

namespace collcast::cli {
namespace {

constexpr Rank most_timeline_ranks = 32;
constexpr std::size_t most_timeline_spans = 4000;
/// The simulator lists these in about a second.
constexpr double most_timeline_messages = 1 << 18;
/// The map looks two doublings past the ranks asked for, but not past this: large jobs are slow to
/// price.
constexpr Rank most_dense_map_ranks = 1024;

std::vector<Bytes> sizes_by(const Request& request, int factor) {
  std::vector<Bytes> sizes;
  const Bytes largest = std::max(32 * mebibyte, std::min(2 * request.bytes, max_bytes));
  for (Bytes bytes = 8; bytes <= largest; bytes *= factor) sizes.push_back(bytes);
  return request.collective == Collective::barrier ? std::vector<Bytes>{0} : sizes;
}

/// The first ranks, as many as leave few enough spans to draw. The critical path stays whole.
Rank ranks_to_draw(std::vector<Span>& spans, Rank ranks) {
  for (Rank shown = std::min(ranks, most_timeline_ranks);; shown /= 2) {
    std::erase_if(spans, [&](const Span& span) {
      const auto is_hidden = [&](Rank endpoint) { return endpoint >= shown && endpoint < ranks; };
      if (span.critical) return false;
      return is_hidden(span.rank) || is_hidden(span.peer) ||
             (span.rank >= ranks && (span.peer == nobody || span.peer >= ranks) && shown < ranks);
    });
    const auto critical =
        static_cast<std::size_t>(std::ranges::count(spans, true, &Span::critical));
    if (spans.size() - critical <= most_timeline_spans && critical <= 2 * most_timeline_spans)
      return shown;
    if (shown < 4) throw Error("This call has too many messages to draw.");
  }
}

}  // namespace

std::vector<Bytes> curve_sizes(const Request& request) {
  std::vector<Bytes> sizes = sizes_by(request, 2);
  if (std::ranges::count(sizes, request.bytes) == 0) sizes.push_back(request.bytes);
  return sizes;
}

Json curves_data(const Sweep& curves) {
  Json rows = Json::array();
  for (const SweepPoint& point : curves.points) {
    for (const Forecast& each : point.prediction.forecasts) {
      // A fallback would only draw another algorithm's line again.
      if (each.algorithm == each.effective_algorithm || each.algorithm == default_algorithm ||
          &each == point.prediction.forecasts.data())
        rows.push_back(forecast_to_json(each, point));
    }
  }
  return rows;
}

Json winners_data(const Machine& machine, const Request& request, const Sweep& curves,
                  Reply& notes) {
  const int factor = request.ranks > 2 * most_dense_map_ranks ? 4 : 2;
  const Rank last = std::max(request.ranks, std::min(4 * request.ranks, most_dense_map_ranks));
  std::vector<Rank> ranks;
  for (Rank count = 2; count <= last; count *= factor) {
    if (count > request.root && count != request.ranks) ranks.push_back(count);
  }
  const std::vector<Bytes> sizes = sizes_by(request, 4);
  std::vector<SweepPoint> points = sweep(machine, request, ranks, sizes, false).points;
  std::ranges::copy_if(curves.points, std::back_inserter(points), [&](const SweepPoint& point) {
    return std::ranges::count(sizes, point.bytes) > 0;
  });
  std::ranges::stable_sort(points, {}, &SweepPoint::ranks);
  add_labelled(notes.warnings, "the map's largest call", points.back().prediction.warnings);
  add_labelled(notes.assumed, "the map's largest call", points.back().prediction.assumed);
  Json cells = Json::array();
  for (const SweepPoint& point : points) {
    const std::vector<Forecast>& forecasts = point.prediction.forecasts;
    const auto usual = std::ranges::find(forecasts, default_algorithm, &Forecast::algorithm);
    if (usual == forecasts.end()) continue;
    const Forecast& best = forecasts.front();
    cells.push_back({{"ranks", point.ranks},
                     {"bytes", point.bytes},
                     {"algorithm", best.algorithm},
                     {"in_library", best.in_library},
                     {"basis", name_of(best.basis)},
                     {"time_us", best.time_us},
                     {"default_us", usual->time_us},
                     {"gain", best.time_us > 0 ? usual->time_us / best.time_us : 1}});
  }
  return cells;
}

Json timeline_data(const Machine& machine, const Request& request, const Forecast& forecast) {
  if (!request.level.empty()) throw Error("A timeline is of the whole machine; leave out --level.");
  const Forecaster forecaster(machine, request.model);
  const Problem problem = forecaster.problem_for(request);
  Choice choice = forecaster.timed().named(problem, forecast.algorithm);
  if (request.protocol) choice.protocol = request.protocol;
  const WhatRuns runs = forecaster.what_runs(problem, choice);
  if (runs.only_resembles)
    throw Error(forecast.algorithm +
                " is known by its timings alone, so it has no messages to draw.");
  if (runs.schedule.message_count() > most_timeline_messages)
    throw Error(fmt::format("{} has more messages here than the {} that can be drawn.",
                            forecast.algorithm, most_timeline_messages));
  std::vector<Span> spans;
  const Timing timing = simulate(machine, forecaster.model(), runs.schedule, &spans);
  const Rank shown = ranks_to_draw(spans, request.ranks);
  constexpr std::array activities = {"message", "reduce", "copy", "compute"};
  return {{"algorithm", runs.schedule.algorithm},
          {"ranks", request.ranks},
          {"shown_ranks", shown},
          {"time_us", forecast.time_us},
          {"simulated_us", timing.time_us(request.statistic)},
          {"spans", json_list(spans, [&](const Span& span) {
             return Json{{"activity", activities.at(static_cast<std::size_t>(span.activity))},
                         {"from", span.rank},
                         {"to", span.peer == nobody ? span.rank : span.peer},
                         {"bytes", span.bytes},
                         {"begin_us", span.begin_us},
                         {"end_us", span.end_us},
                         {"critical", span.critical}};
           })}};
}

}  // namespace collcast::cli
