#include "cli/commands/predict_uneven.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advice/applications/replay/uneven_call.hpp"
#include "cli/options/against.hpp"
#include "cli/options/options.hpp"
#include "cli/output/forecast_reply.hpp"
#include "cli/output/text_table.hpp"
#include "models/priors.hpp"
#include "models/statistics.hpp"

namespace collcast::cli {
namespace {

constexpr Rank most_api_uneven_ranks = 512;

struct UnevenSide {
  std::shared_ptr<const Machine> machine;
  Uneven collective = Uneven::alltoallv;
  Request job;
  Bytes total_bytes = 0;
  std::vector<UnevenForecast> forecasts;
};

UnevenSide forecast_uneven_side(const Field& options, Context& context) {
  UnevenSide side{read_machine_option(options, context)};
  options.read_named("collective", side.collective);
  for (const char* key : {"bytes", "steps", "segment_bytes", "fanout", "level", "protocol"}) {
    if (const auto given = options.find(key))
      given->fail("this does not apply to a collective whose sizes come from --counts");
  }
  nlohmann::json job = options.json();
  job.erase("collective");
  job.erase("algorithm");
  side.job = read_request(Field(job, ""));
  if (side.job.statistic != Statistic::max)
    options["statistic"].fail("with --counts, only the slowest rank's time is forecast");
  const Context::Input input = context.input(options["counts"]);
  const std::vector<Count> counts =
      read_count_table(input.text, input.name, side.collective, side.job.root);
  side.job.ranks = 1;
  for (const Count& count : counts) {
    side.job.ranks = std::max({side.job.ranks, count.from + 1, count.to + 1});
    side.total_bytes = std::min(max_bytes, side.total_bytes + count.bytes);
  }
  if (const auto given = options.find("ranks")) {
    const std::vector<Rank> ranks = read_counts(*given);
    if (ranks.size() > 1 || ranks[0] < side.job.ranks)
      given->fail(fmt::format("the counts are for one job, of at least {} ranks", side.job.ranks));
    side.job.ranks = ranks[0];
  }
  if (context.is_api() && side.job.ranks > most_api_uneven_ranks)
    options["counts"].fail(fmt::format("the API has a limit of {} ranks", most_api_uneven_ranks));
  side.forecasts = forecast_uneven(*side.machine, side.job, side.collective, counts);
  if (const auto wanted = options.find("algorithm")) {
    std::vector<std::string> names = {"default"};
    for (const UnevenForecast& each : side.forecasts) names.emplace_back(name_of(each.algorithm));
    std::erase_if(side.forecasts, [name = wanted->text()](const UnevenForecast& each) {
      return name == "default" ? !each.is_default : name != name_of(each.algorithm);
    });
    if (side.forecasts.empty()) wanted->fail("give one of " + join(names, ", "));
  }
  return side;
}

Json uneven_row(const UnevenSide& side, const UnevenForecast& forecast, bool explains) {
  const double time_us = forecast.path.end_us;
  const double factor = std::exp(z_90 * forecast.deviation);
  Json row = forecast_to_json({.algorithm = name_of(forecast.algorithm),
                               .effective_algorithm = name_of(forecast.algorithm),
                               .time_us = time_us,
                               .low_us = time_us / factor,
                               .high_us = time_us * factor,
                               .method = Method::reference,
                               .in_library = forecast.is_default,
                               .note = forecast.is_default ? "the library's default" : ""},
                              {.ranks = side.job.ranks, .bytes = side.total_bytes});
  const auto& part_us = forecast.path.part_us;
  if (explains)
    row["explain"] = breakdown_to_json(
        {.latency_us = part_us[CriticalPath::latency] + part_us[CriticalPath::library],
         .transfer_us = part_us[CriticalPath::bandwidth],
         .contention_us = part_us[CriticalPath::waiting]});
  return row;
}

void add_uneven_ratio(Json& row, const UnevenForecast& ours, const UnevenSide& other,
                      bool shares_machine) {
  const auto same = std::ranges::find(other.forecasts, ours.algorithm, &UnevenForecast::algorithm);
  const UnevenForecast& theirs = same == other.forecasts.end() ? other.forecasts.front() : *same;
  if (ours.path.end_us <= 0 || theirs.path.end_us <= 0) return;
  const double ratio = ours.path.end_us / theirs.path.end_us;
  const double factor =
      std::exp(z_90 * (shares_machine && same != other.forecasts.end()
                           ? prior::doubt_in_a_replayed_change * std::abs(std::log(ratio))
                           : std::hypot(ours.deviation, theirs.deviation)));
  row.update({{"against_algorithm", name_of(theirs.algorithm)},
              {"against_us", theirs.path.end_us},
              {"ratio", ratio},
              {"ratio_low", ratio / factor},
              {"ratio_high", ratio * factor}});
}

std::string describe_uneven(const Json& rows) {
  TextTable table({"<algorithm", "time", "90% from", "to", "<"});
  for (const Json& row : rows) {
    std::vector<std::string> notes;
    if (row["note"].is_string()) notes.push_back(row["note"]);
    if (row.contains("ratio"))
      notes.push_back(fmt::format("{:.2f}× the other's time (90%: {:.2f} to {:.2f})",
                                  row["ratio"].get<double>(), row["ratio_low"].get<double>(),
                                  row["ratio_high"].get<double>()));
    if (row.contains("explain")) {
      for (const std::string part : {"latency", "transfer", "contention"})
        notes.push_back(part + " " + format_time(row["explain"][part + "_us"].get<double>()));
    }
    table.add({row["algorithm"].get<std::string>(), format_time(row["time_us"].get<double>()),
               format_time(row["low_us"].get<double>()), format_time(row["high_us"].get<double>()),
               join(notes, "; ")});
  }
  return table.text();
}

}  // namespace

bool asks_for_uneven(const Field& options) {
  const bool is_uneven = find_named<Uneven>(options["collective"].text()).has_value();
  if (const auto counts = options.find("counts"); counts && !is_uneven)
    counts->fail("this is for one of " + join(all_names<Uneven>(), ", "));
  return is_uneven;
}

Reply predict_uneven(const Field& options, const Flags& flags, Context& context) {
  const UnevenSide side = forecast_uneven_side(options, context);
  const std::optional<nlohmann::json> against = read_against(options, flags);
  const UnevenSide other =
      against ? forecast_uneven_side(Field(*against, "against"), context) : UnevenSide{};
  const Json rows = json_list(side.forecasts, [&](const UnevenForecast& forecast) {
    Json row = uneven_row(side, forecast, is_set(options, "explain"));
    if (against) add_uneven_ratio(row, forecast, other, other.machine->name == side.machine->name);
    return row;
  });
  return {.json = {{"collective", name_of(side.collective)},
                   {"ppn", side.job.ppn},
                   {"model", name_of(side.job.model.value_or(side.machine->best_model()))},
                   {"library", side.job.library.value_or(library_of(*side.machine)).text()},
                   {"statistic", name_of(side.job.statistic)},
                   {"predictions", rows},
                   {"crossovers", Json::array()},
                   {"skipped", Json::array()}},
          .text = [rows] { return describe_uneven(rows); }};
}

}  // namespace collcast::cli
