#include <fmt/format.h>

#include <numeric>

#include "cli/commands/predict_uneven.hpp"
#include "cli/options/against.hpp"
#include "cli/options/options.hpp"
#include "cli/options/steps_option.hpp"
#include "cli/output/forecast_text.hpp"
#include "cli/output/gpu_bandwidth.hpp"
#include "collectives/algorithms/uneven.hpp"
#include "collectives/user_algorithms/own_forecast.hpp"

namespace collcast::cli {
namespace {

/// The API does at most this many ranks × sizes for one request.
constexpr double most_api_work = 1 << 21;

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

Flag any_collective_flag() {
  Flag flag = collective_flag(Flag::Use::required);
  add_new(flag.choices, all_names<Uneven>());
  flag.help += "; or with --counts, " + join(all_names<Uneven>(), ", ");
  return flag;
}

const Flags& predict_flags() {
  using enum Flag::Type;
  static const Flags flags =
      Flags{machine_argument(),
            any_collective_flag(),
            {"ranks", list, "Ranks in the job; a list or a range such as 16:4096 sweeps"},
            {"bytes", list, "One rank's vector or block; a list or a range such as 8:64MiB sweeps"},
            {"counts", input,
             "For a collective of uneven sizes: a CSV of from,to,bytes, or of from,bytes"},
            groups_flag(),
            against_flag(),
            steps_flag(),
            model_flag(),
            {"explain", toggle,
             "Split the critical path into latency, transfer, reduction and contention"},
            {"library_only", toggle, "List only the algorithms that the library has"},
            {"reference", toggle, "Simulate every message, however long that takes"},
            {"ranks_per_socket", integer, "Default: from the machine"}} +
      call_flags() + topology_flags();
  return flags;
}

void limit_api_work(const Field& options, const std::vector<Rank>& ranks, std::size_t sizes,
                    bool simulates) {
  const double most = simulates ? 256 : most_api_work;
  if (std::accumulate(ranks.begin(), ranks.end(), 0.0) * static_cast<double>(sizes) > most)
    options["ranks"].fail(
        fmt::format("ranks × sizes is above the API's limit of {} for one request", most));
}

/// Proves a user's algorithm, or refuses it.
OwnAlgorithm read_proved_steps(const Field& steps, const Context& context, const Side& side,
                               const std::vector<Rank>& ranks, const std::vector<Bytes>& sizes,
                               Reply& reply) {
  if (ranks.size() > 1) steps.fail("steps are for one count of ranks, and not a list");
  if (!side.request.level.empty() || side.request.collective == Collective::pingpong)
    steps.fail("steps are for a collective on the whole machine, and not for one level");
  Request request = side.request;
  request.ranks = ranks[0];
  request.bytes = sizes[0];
  CheckedAlgorithm checked = read_steps_option(steps, context, problem_for(*side.machine, request));
  const std::string& name = checked.algorithm.name;
  if (checked.algorithm.unit != OwnAlgorithm::Unit::blocks && sizes.size() > 1)
    steps.fail("a GOAL file is for one size, and not a list");
  double messages = 0;
  for (const OwnAlgorithm::Step& step : checked.algorithm.steps)
    messages += static_cast<double>(step.messages.size());
  if (context.is_api() && messages * static_cast<double>(sizes.size()) > most_api_work)
    steps.fail(fmt::format("messages × sizes is above the API's limit of {} for one request",
                           most_api_work));
  if (checked.proof.fault) steps.fail(name + " is wrong: " + *checked.proof.fault);
  if (checked.proof.caveat) reply.warnings.push_back(name + ": " + *checked.proof.caveat);
  if (problem_for(*side.machine, request).gpus)
    reply.warnings.push_back(
        name + ": it is priced as MPI messages between the GPUs, and not by NCCL's channels");
  return std::move(checked.algorithm);
}

Json predictions_to_json(Collective collective, const Sweep& result,
                         const std::optional<Rival>& rival, bool explains) {
  Json predictions = Json::array();
  for (std::size_t index = 0; index < result.points.size(); ++index) {
    const SweepPoint& point = result.points[index];
    for (const Forecast& forecast : point.prediction.forecasts) {
      Json json = forecast_to_json(forecast, point);
      add_gpu_keys(json, collective, point, forecast);
      if (rival)
        add_ratio(json, *rival, forecast,
                  counterpart_of(forecast, rival->sweep.points[index].prediction));
      if (explains) json["explain"] = breakdown_to_json(forecast.breakdown);
      predictions.push_back(std::move(json));
    }
  }
  return predictions;
}

Reply run_predict(const Field& options, Context& context) {
  for (const char* key : {"counts", "steps"}) {
    if (options.find(key) && options.find("groups"))
      options["groups"].fail("this cannot be combined with " + flag_for(key));
  }
  if (asks_for_uneven(options)) return predict_uneven(options, predict_flags(), context);
  const Side side = read_side(options, context);
  const Machine& machine = *side.machine;
  const Request& request = side.request;
  const bool is_message = request.collective == Collective::pingpong;
  const std::vector<Rank> ranks =
      is_message && !options.find("ranks") ? std::vector{2} : read_counts(options["ranks"]);
  const std::vector<Bytes> sizes = request.collective == Collective::barrier
                                       ? std::vector<Bytes>{0}
                                       : read_sizes(options["bytes"]);
  if (context.is_api()) limit_api_work(options, ranks, sizes.size(), request.reference);
  if (!request.algorithm.empty()) {
    options["algorithm"].parsed([&](const std::string& name) {
      const Library library = request.library ? *request.library : library_of(machine);
      (void)TimedChoices(machine).named(under(library, {request.collective}), name);
    });
  }

  Reply reply;
  Contender own;
  if (const auto steps = options.find("steps")) {
    own = [&machine, algorithm = read_proved_steps(*steps, context, side, ranks, sizes, reply)](
              const Request& call) { return forecast_own(machine, call, algorithm); };
  }
  Sweep result = sweep_with(machine, request, ranks, sizes, own);
  std::vector<std::string> skipped;
  for (SweepPoint& point : result.points) {
    Prediction& prediction = point.prediction;
    for (const std::string& name : prediction.skipped) add_once(skipped, name);
    // A call's own assumptions have no repeats, so the first can be taken whole.
    if (reply.assumed.empty()) reply.assumed.swap(prediction.assumed);
    reply.take_notes(prediction);
  }
  if (result.points.size() > 1) merge_estimate_warnings(result, reply.warnings);
  if (const auto warning = reversal_warning(result)) reply.warnings.push_back(*warning);
  std::optional<Rival> rival =
      sweep_rival(options, predict_flags(), context, side, ranks, sizes, reply);
  const bool explains = is_set(options, "explain");

  Json& json = reply.json;
  const Prediction& first = result.points[0].prediction;
  json.get_ref<Json::object_t&>().reserve(16);
  append(json, "collective", name_of(request.collective));
  append(json, "ppn", request.ppn);
  append(json, "model", name_of(first.model));
  append(json, "library", first.library.text());
  append(json, "statistic", name_of(request.statistic));
  append(json, "predictions", predictions_to_json(request.collective, result, rival, explains));
  append(json, "crossovers", json_list(result.crossovers, [](const Crossover& each) {
           return Json{
               {"ranks", each.ranks}, {"bytes", each.bytes}, {"from", each.from}, {"to", each.to}};
         }));
  if (ranks.size() > 1) {
    json["rank_crossovers"] = json_list(rank_crossovers(result), [](const RankCrossover& each) {
      return Json{{"bytes", each.bytes},
                  {"after_ranks", each.after_ranks},
                  {"ranks", each.ranks},
                  {"from", each.from},
                  {"to", each.to}};
    });
  }
  if (rival) {
    json["against"] = rival->name;
    json["comparisons"] = comparisons_to_json(result, *rival);
  }
  append(json, "skipped", skipped);
  if (context.is_api()) return reply;
  reply.text = [ours = std::move(result), theirs = std::move(rival), request, explains] {
    return describe_forecasts(ours, request, theirs, explains);
  };
  return reply;
}

}  // namespace

Command predict_command() {
  return {
      "predict",
      "Forecast a collective by each of its algorithms, or compare two machines",
      {"collcast predict hdr --collective allreduce --ranks 1024 --ppn 32 --bytes 1MiB",
       "collcast predict hdr --collective reduce --ranks 64 --bytes 4MiB --algorithm pipeline "
       "--segment-bytes 64K --explain",
       "collcast predict ndr --against hdr --collective allreduce --ranks 16:4096 --bytes 1MiB"},
      predict_flags(),
      run_predict,
      true};
}

}  // namespace collcast::cli
