#include <fmt/core.h>

#include <numeric>

#include "cli/options.hpp"
#include "cli/text_table.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/forecast/sweep.hpp"

namespace collcast::cli {
namespace {

/// The API does at most this many ranks × sizes for one request.
constexpr double most_api_work = 1 << 21;

Json forecast_to_json(const Forecast& forecast, const SweepPoint& point, bool explains) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(16);
  json["algorithm"] = forecast.algorithm;
  json["effective_algorithm"] = forecast.effective_algorithm;
  json["time_us"] = forecast.time_us;
  json["low_us"] = forecast.low_us;
  json["high_us"] = forecast.high_us;
  json["correction_us"] = forecast.breakdown.correction_us;
  json["ranks"] = point.ranks;
  json["bytes"] = point.bytes;
  json["method"] = name_of(forecast.method);
  json["basis"] = name_of(forecast.basis);
  json["doublings_beyond"] = forecast.doublings_beyond;
  json["timings_alone"] = forecast.timings_alone;
  json["in_library"] = forecast.in_library;
  json["note"] = forecast.note.empty() ? Json() : Json(forecast.note);
  if (explains) {
    const Breakdown& parts = forecast.breakdown;
    json["explain"] = {{"latency_us", parts.latency_us},
                       {"transfer_us", parts.transfer_us},
                       {"reduction_us", parts.reduction_us},
                       {"contention_us", parts.contention_us},
                       {"correction_us", parts.correction_us}};
  }
  return json;
}

std::string remark_on(const Forecast& forecast, const Library& library) {
  std::vector<std::string> remarks;
  if (forecast.effective_algorithm != forecast.algorithm.substr(0, forecast.algorithm.find(':')))
    remarks.push_back("runs " + forecast.effective_algorithm);
  if (!forecast.note.empty()) remarks.push_back(forecast.note);
  if (!forecast.in_library) remarks.push_back("not in " + library.text());
  return join(remarks, "; ");
}

std::string describe_point(const SweepPoint& point, const Request& request, bool explains) {
  const Prediction& prediction = point.prediction;
  std::vector<std::string> headings = {"<algorithm", "time", "90% from", "to"};
  if (explains)
    headings.insert(headings.end(), {"latency", "transfer", "reduction", "contention", "learned"});
  headings.emplace_back("<");
  TextTable table(headings);
  for (const Forecast& forecast : prediction.forecasts) {
    std::vector<std::string> cells = {forecast.algorithm, format_time(forecast.time_us),
                                      format_time(forecast.low_us), format_time(forecast.high_us)};
    const Breakdown& parts = forecast.breakdown;
    for (const double part_us : {parts.latency_us, parts.transfer_us, parts.reduction_us,
                                 parts.contention_us, parts.correction_us}) {
      if (explains) cells.push_back(format_time(part_us));
    }
    cells.push_back(remark_on(forecast, prediction.library));
    table.add(cells);
  }
  return fmt::format("{} of {} on {} ranks, {} per node, by the {} model\n",
                     name_of(request.collective), format_bytes(point.bytes), point.ranks,
                     std::min(request.ppn, point.ranks), name_of(prediction.model)) +
         table.text();
}

std::string describe_sweep(const Sweep& result, const Request& request) {
  TextTable table({"ranks", "size", "<fastest", "time", "90% from", "to", "<default runs", "time"});
  for (const SweepPoint& point : result.points) {
    const std::vector<Forecast>& forecasts = point.prediction.forecasts;
    if (forecasts.empty()) continue;
    const auto chosen = std::ranges::find(forecasts, default_algorithm, &Forecast::algorithm);
    table.add({std::to_string(point.ranks), format_bytes(point.bytes), forecasts[0].algorithm,
               format_time(forecasts[0].time_us), format_time(forecasts[0].low_us),
               format_time(forecasts[0].high_us),
               chosen == forecasts.end() ? "-" : chosen->effective_algorithm,
               chosen == forecasts.end() ? "-" : format_time(chosen->time_us)});
  }
  std::string text =
      fmt::format("{} with {} per node, by the {} model\n", name_of(request.collective),
                  request.ppn, name_of(result.points[0].prediction.model)) +
      table.text();
  for (const Crossover& each : result.crossovers) {
    text += fmt::format("On {} ranks the winner changes from {} to {} at {}.\n", each.ranks,
                        each.from, each.to, format_bytes(each.bytes));
  }
  return text;
}

void merge_estimate_warnings(const Sweep& result, std::vector<std::string>& warnings) {
  std::vector<std::string> estimated;
  for (const SweepPoint& point : result.points) {
    for (const Forecast& each : point.prediction.forecasts) {
      if (each.method == Method::estimate) add_once(estimated, each.algorithm);
    }
  }
  std::erase_if(warnings,
                [](const std::string& each) { return each.starts_with(estimate_warning({})); });
  if (!estimated.empty()) warnings.push_back(estimate_warning(estimated));
}

Reply run_predict(const Field& options, Context& context) {
  const std::shared_ptr<const Machine> machine = read_machine_option(options, context);
  Request request = read_request(options);
  request.library_only = is_set(options, "library_only");
  request.reference = is_set(options, "reference");
  const bool is_message = request.collective == Collective::pingpong;
  const std::vector<Rank> ranks =
      is_message && !options.find("ranks") ? std::vector{2} : read_counts(options["ranks"]);
  const std::vector<Bytes> sizes = request.collective == Collective::barrier
                                       ? std::vector<Bytes>{0}
                                       : read_sizes(options["bytes"]);
  if (!request.algorithm.empty()) {
    options["algorithm"].parsed([&](const std::string& name) {
      const Library library = request.library ? *request.library : library_of(*machine);
      choice_for(*machine, {.collective = request.collective, .library = library}, name);
    });
  }
  if (context.is_api()) {
    const double all_ranks = std::accumulate(ranks.begin(), ranks.end(), 0.0);
    if (all_ranks * static_cast<double>(sizes.size()) > (request.reference ? 256 : most_api_work)) {
      options["ranks"].fail(
          fmt::format("ranks × sizes is above the API's limit of {} for one request",
                      request.reference ? 256 : most_api_work));
    }
  }
  const auto result = std::make_shared<Sweep>(sweep(*machine, request, ranks, sizes));
  const bool explains = is_set(options, "explain");

  Reply reply;
  const Prediction& first = result->points[0].prediction;
  reply.json.get_ref<Json::object_t&>().reserve(12);
  reply.json["collective"] = name_of(request.collective);
  reply.json["ppn"] = request.ppn;
  reply.json["model"] = name_of(first.model);
  reply.json["library"] = first.library.text();
  reply.json["statistic"] = name_of(request.statistic);
  Json& predictions = reply.json["predictions"] = Json::array();
  std::vector<std::string> skipped;
  for (const SweepPoint& point : result->points) {
    for (const Forecast& forecast : point.prediction.forecasts)
      predictions.push_back(forecast_to_json(forecast, point, explains));
    for (const std::string& name : point.prediction.skipped) add_once(skipped, name);
    reply.take_notes(point.prediction);
  }
  if (result->points.size() > 1) merge_estimate_warnings(*result, reply.warnings);
  reply.json["crossovers"] = json_list(result->crossovers, [](const Crossover& each) {
    return Json{{"ranks", each.ranks}, {"bytes", each.bytes}, {"from", each.from}, {"to", each.to}};
  });
  reply.json["skipped"] = skipped;
  reply.text = [=] {
    if (result->points.size() == 1) return describe_point(result->points[0], request, explains);
    std::string text;
    for (const SweepPoint& point : result->points)
      text += explains ? describe_point(point, request, true) + "\n" : "";
    return text + describe_sweep(*result, request);
  };
  return reply;
}

}  // namespace

Command predict_command() {
  using enum Flag::Type;
  return {
      "predict",
      "Forecast a collective by each of its algorithms",
      {"collcast predict machine.json --collective allreduce --ranks 1024 --ppn 32 --bytes 1MiB",
       "collcast predict hdr --collective reduce --ranks 64 --bytes 4MiB --algorithm pipeline "
       "--segment-bytes 64K --explain",
       "collcast predict hdr --collective allreduce --ranks 16,256 --bytes 8:64MiB"},
      Flags{machine_argument(),
            collective_flag(Flag::Use::required),
            {"ranks", list, "Ranks in the job; a list or a range sweeps"},
            {"bytes", list, "One rank's vector or block; a list or a range such as 8:64MiB sweeps"},
            model_flag(),
            {"explain", toggle,
             "Split the critical path into latency, transfer, reduction and contention"},
            {"library_only", toggle, "List only the algorithms that the library has"},
            {"reference", toggle, "Simulate every message, however long that takes"},
            {"ranks_per_socket", integer, "Default: from the machine"}} +
          call_flags() + topology_flags(),
      run_predict,
      true};
}

}  // namespace collcast::cli
