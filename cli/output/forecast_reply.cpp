#include "cli/output/forecast_reply.hpp"

#include <fmt/format.h>

#include "cli/options/against.hpp"
#include "cli/options/options.hpp"

namespace collcast::cli {

Side read_side(const Field& options, Context& context) {
  Side side{read_machine_option(options, context), read_request(options)};
  side.request.library_only = is_set(options, "library_only");
  side.request.reference = is_set(options, "reference");
  return side;
}

std::optional<Ratio> Rival::ratio(const Forecast& ours, const Forecast& theirs) const {
  if (ours.time_us <= 0 || theirs.time_us <= 0) return std::nullopt;
  return shares_machine ? ratio_of(ours, theirs) : ratio_across_machines(ours, theirs);
}

void add_labelled(std::vector<std::string>& notes, const std::string& label,
                  const std::vector<std::string>& more) {
  for (const std::string& note : more) {
    if (std::ranges::count(notes, note) == 0) add_once(notes, fmt::format("{}: {}", label, note));
  }
}

std::optional<Rival> sweep_rival(const Field& options, const Flags& flags, Context& context,
                                 const Side& ours, const std::vector<Rank>& ranks,
                                 const std::vector<Bytes>& sizes, Reply& reply) {
  const std::optional<nlohmann::json> other = read_against(options, flags);
  if (!other) return std::nullopt;
  const Field against = options["against"];
  Rival rival{side_name(against)};
  try {
    Side theirs = read_side(Field(*other, ""), context);
    // Reducing switches are compared with the best that hosts can do without them.
    if (theirs.request.algorithm.starts_with("innetwork") && !theirs.machine->in_network)
      theirs.request.algorithm.clear();
    rival.shares_machine = theirs.machine == ours.machine;
    rival.sweep = sweep(*theirs.machine, theirs.request, ranks, sizes, false);
  } catch (const Error& error) {
    against.fail(error.what());
  }
  for (const SweepPoint& point : rival.sweep.points) {
    add_labelled(reply.warnings, "against " + rival.name, point.prediction.warnings);
    add_labelled(reply.assumed, "against " + rival.name, point.prediction.assumed);
  }
  return rival;
}

const Forecast* counterpart_of(const Forecast& ours, const Prediction& theirs) {
  if (theirs.forecasts.empty()) return nullptr;
  const auto same = std::ranges::find(theirs.forecasts, ours.algorithm, &Forecast::algorithm);
  return same == theirs.forecasts.end() ? &theirs.forecasts.front() : &*same;
}

Json forecast_to_json(const Forecast& forecast, const SweepPoint& point) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(16);
  append(json, "algorithm", forecast.algorithm);
  append(json, "effective_algorithm", forecast.effective_algorithm);
  append(json, "time_us", forecast.time_us);
  append(json, "low_us", forecast.low_us);
  append(json, "high_us", forecast.high_us);
  append(json, "correction_us", forecast.breakdown.correction_us);
  append(json, "ranks", point.ranks);
  append(json, "bytes", point.bytes);
  append(json, "method", name_of(forecast.method));
  append(json, "basis", name_of(forecast.basis));
  append(json, "doublings_beyond", forecast.doublings_beyond);
  append(json, "timings_alone", forecast.timings_alone);
  append(json, "in_library", forecast.in_library);
  append(json, "note", forecast.note.empty() ? Json() : Json(forecast.note));
  return json;
}

Json breakdown_to_json(const Breakdown& parts) {
  return {{"latency_us", parts.latency_us},
          {"transfer_us", parts.transfer_us},
          {"reduction_us", parts.reduction_us},
          {"contention_us", parts.contention_us},
          {"correction_us", parts.correction_us}};
}

void add_ratio(Json& json, const Rival& rival, const Forecast& ours, const Forecast* theirs) {
  const std::optional<Ratio> ratio = theirs == nullptr ? std::nullopt : rival.ratio(ours, *theirs);
  json["against_algorithm"] = theirs == nullptr ? Json() : Json(theirs->algorithm);
  json["against_us"] = theirs == nullptr ? Json() : Json(theirs->time_us);
  json["against_low_us"] = theirs == nullptr ? Json() : Json(theirs->low_us);
  json["against_high_us"] = theirs == nullptr ? Json() : Json(theirs->high_us);
  json["ratio"] = ratio ? Json(ratio->value) : Json();
  json["ratio_low"] = ratio ? Json(ratio->low()) : Json();
  json["ratio_high"] = ratio ? Json(ratio->high()) : Json();
}

Json comparisons_to_json(const Sweep& ours, const Rival& rival) {
  Json rows = Json::array();
  for (std::size_t index = 0; index < ours.points.size(); ++index) {
    const SweepPoint& point = ours.points[index];
    const std::vector<Forecast>& theirs = rival.sweep.points[index].prediction.forecasts;
    if (point.prediction.forecasts.empty() || theirs.empty()) continue;
    const Forecast& best = point.prediction.forecasts.front();
    Json row = {{"ranks", point.ranks},    {"bytes", point.bytes},  {"algorithm", best.algorithm},
                {"time_us", best.time_us}, {"low_us", best.low_us}, {"high_us", best.high_us}};
    add_ratio(row, rival, best, &theirs.front());
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace collcast::cli
