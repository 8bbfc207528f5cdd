#include "cli/report.hpp"

#include <set>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/forecast/sweep.hpp"

namespace collcast::cli {
namespace {

constexpr Rank most_timeline_ranks = 32;
constexpr double most_timeline_messages = 4000;
constexpr Rank most_map_ranks = 1024;

Json level_data(const Machine& machine, std::size_t level, const std::vector<Measurement>& rows) {
  const Level& costs = machine.levels[level];
  std::set<Bytes> sizes;
  Json measured = Json::array();
  for (const Measurement& row : rows) {
    if (!row.is(Collective::pingpong) || row.bytes == 0 ||
        (row.level.empty() ? farthest_known_level(machine) : machine.find_level(row.level)) !=
            level)
      continue;
    sizes.insert(row.bytes);
    measured.push_back({{"bytes", row.bytes}, {"time_us", row.time_us}});
  }
  const Bytes largest = sizes.empty() ? 4 * mebibyte : *sizes.rbegin();
  for (Bytes bytes = 1; bytes <= largest; bytes = bytes * 9 / 8 + 1) sizes.insert(bytes);
  Json switches = Json::array();
  const std::vector<Segment>& pieces =
      (costs.sendrecv ? costs.sendrecv->one_way : costs.alpha_beta).segments;
  for (std::size_t piece = 1; piece < pieces.size() && pieces[piece].from_bytes <= largest;
       ++piece) {
    const Bytes start = pieces[piece].from_bytes;
    const bool jumps = std::abs(pieces[piece].at(start) - pieces[piece - 1].at(start)) >
                       0.1 * pieces[piece].at(start);
    if (!jumps && costs.eager_limit_bytes != start - 1) continue;
    sizes.insert({std::max<Bytes>(1, start - 1), start});
    switches.push_back({{"bytes", start},
                        {"label", costs.eager_limit_bytes == start - 1 ? "rendezvous begins"
                                                                       : "protocol switch"}});
  }
  Json models = Json::object();
  for (const Model model : all_models) {
    if (!machine.has(model)) continue;
    models[name_of(model)] = json_list(sizes, [&](Bytes bytes) {
      return Json{{"bytes", bytes},
                  {"time_us", message_cost(machine, model, level, bytes).one_way_us}};
    });
  }
  return {{"name", costs.name},
          {"assumed", machine.trust.is_assumed(costs.name + ".one_way")},
          {"measured", measured},
          {"models", models},
          {"switches", switches}};
}

std::vector<Bytes> sizes_for(const Request& request, int factor) {
  std::vector<Bytes> sizes;
  for (Bytes bytes = 8; bytes <= 32 * mebibyte; bytes *= factor) sizes.push_back(bytes);
  return request.collective == Collective::barrier ? std::vector<Bytes>{0} : sizes;
}

Json curves_data(const Sweep& result) {
  Json rows = Json::array();
  for (const SweepPoint& point : result.points) {
    for (const Forecast& each : point.prediction.forecasts) {
      // A fallback would only draw another algorithm's line again.
      if (each.algorithm != each.effective_algorithm && each.algorithm != default_algorithm)
        continue;
      rows.push_back({{"algorithm", each.algorithm},
                      {"bytes", point.bytes},
                      {"time_us", each.time_us},
                      {"low_us", each.low_us},
                      {"high_us", each.high_us}});
    }
  }
  return rows;
}

Json winners_data(const Machine& machine, const Request& request) {
  std::vector<Rank> ranks;
  for (Rank count = 2; count <= most_map_ranks; count *= 2) {
    if (count > request.root) ranks.push_back(count);
  }
  Json cells = Json::array();
  for (const SweepPoint& point :
       sweep(machine, request, ranks, sizes_for(request, 4), false).points) {
    const std::vector<Forecast>& forecasts = point.prediction.forecasts;
    const auto usual = std::ranges::find(forecasts, default_algorithm, &Forecast::algorithm);
    if (usual == forecasts.end()) continue;
    cells.push_back(
        {{"ranks", point.ranks},
         {"bytes", point.bytes},
         {"algorithm", forecasts[0].algorithm},
         {"gain", forecasts[0].time_us > 0 ? usual->time_us / forecasts[0].time_us : 1}});
  }
  return cells;
}

Json timeline_data(const Machine& machine, Request request) {
  request.ranks = std::min(request.ranks, most_timeline_ranks);
  request.root = std::min(request.root, request.ranks - 1);
  const Prediction prediction = predict(machine, request);
  if (prediction.forecasts.empty()) return nullptr;
  const Schedule schedule =
      plan_for(machine, problem_for(machine, request), prediction.forecasts[0].algorithm).schedule;
  if (schedule.message_count() > most_timeline_messages) return nullptr;
  std::vector<Span> spans;
  simulate(machine, prediction.model, schedule, &spans);
  constexpr std::array activities = {"message", "reduce", "copy", "compute"};
  return {{"algorithm", schedule.algorithm},
          {"ranks", request.ranks},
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

}  // namespace

Json report_data(const Machine& machine, const MeasurementSet& measurements,
                 const Request& request) {
  Json data = {{"machine", machine.name},
               {"description", machine.description},
               {"collective", name_of(request.collective)},
               {"ranks", request.ranks},
               {"ppn", std::min(request.ppn, request.ranks)},
               {"bytes", request.bytes},
               {"library", request.library.value_or(library_of(machine)).text()},
               {"in_network", machine.in_network ? Json(machine.in_network->name) : Json()},
               {"levels", Json::array()},
               {"measured", Json::array()}};
  for (std::size_t level = 0; level < machine.levels.size(); ++level)
    data["levels"].push_back(level_data(machine, level, measurements.measurements));
  for (const Measurement& row : measurements.measurements) {
    if (!row.is(request.collective) || row.ranks != request.ranks ||
        row.ranks_per_node.value_or(1) != data["ppn"])
      continue;
    data["measured"].push_back({{"algorithm", row.algorithm},
                                {"bytes", row.bytes},
                                {"time_us", row.time_us},
                                {"statistic", name_of(row.statistic)}});
  }
  Request all = request;
  all.algorithm.clear();
  all.library_only = true;
  all.effort.simulated = 2048;
  data["curves"] = curves_data(sweep(machine, all, {request.ranks}, sizes_for(request, 2), false));
  data["winners"] = winners_data(machine, all);
  all.algorithm = request.algorithm;
  data["timeline"] = timeline_data(machine, all);
  return data;
}

std::string report_page(const Json& data) {
  // In a script element only `<` can end the text, and JSON may spell it as an escape.
  std::string json;
  for (const char letter : to_text(data, -1))
    json += letter == '<' ? std::string("\\u003c") : std::string(1, letter);
  std::string page(page_files().at("page/report.html"));
  // From the end, so that no marker is looked for in what has been put in.
  for (const auto& [marker, text] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"/*SCRIPT*/", page_files().at("page/report.js")},
           {"/*DATA*/", json},
           {"/*CHARTS*/", page_files().at("chart.min.js")}}) {
    page.replace(page.find(marker), marker.size(), text);
  }
  return page;
}

}  // namespace collcast::cli
