#include <set>

#include "cli/report/parts.hpp"
#include "fit/validate.hpp"
#include "models/anchors.hpp"
#include "models/statistics.hpp"

namespace collcast::cli {
namespace {

/// More dots than this would hide each other, and each costs a forecast.
constexpr std::size_t most_compared_timings = 600;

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
          {"assumed", machine.provenance.is_assumed(costs.name + ".one_way")},
          {"measured", measured},
          {"models", models},
          {"switches", switches}};
}

}  // namespace

Json levels_data(const Machine& machine, const std::vector<Measurement>& rows) {
  Json levels = Json::array();
  for (std::size_t level = 0; level < machine.levels.size(); ++level)
    levels.push_back(level_data(machine, level, rows));
  return levels;
}

Json parameters_data(const Machine& machine) {
  return json_list(machine.provenance, [](const auto& entry) {
    const auto& [name, provenance] = entry;
    return Json{{"name", name},
                {"origin", name_of(provenance.origin)},
                {"source", provenance.source},
                {"uncertainty", provenance.uncertainty}};
  });
}

MeasurementSet fitted_timings(const Machine& machine) {
  MeasurementSet set;
  if (!machine.evidence.anchors) return set;
  for (const AnchoredCollective& anchors : machine.evidence.anchors->collectives) {
    for (const AnchoredChoice& choice : anchors.choices) {
      for (const AnchoredCurve& curve : choice.curves) {
        const AnchoredJob& job = anchors.jobs[curve.job];
        for (const Anchor& timing : curve.timings) {
          set.measurements.push_back({.kind = anchors.collective,
                                      .bytes = timing.bytes,
                                      .time_us = timing.time_us,
                                      .statistic = curve.details.statistic,
                                      .ranks = job.ranks,
                                      .ranks_per_node = job.ranks_per_node,
                                      .placement = job.placement,
                                      .algorithm = choice.algorithm,
                                      .segment_bytes = choice.segment_bytes,
                                      .fanout = choice.fanout,
                                      .root = curve.details.root,
                                      .datatype = curve.details.datatype,
                                      .op = curve.details.op,
                                      .library = machine.library,
                                      .protocol = choice.protocol});
        }
      }
    }
  }
  return set;
}

Json accuracy_data(const Machine& machine, const MeasurementSet& timings, const Request& request) {
  std::vector<const Measurement*> rows;
  for (const Measurement& row : timings.measurements) {
    if (row.collective() && row.ranks) rows.push_back(&row);
  }
  if (rows.empty()) return nullptr;
  MeasurementSet sample;
  const std::size_t count = std::min(rows.size(), most_compared_timings);
  for (std::size_t index = 0; index < count; ++index)
    sample.measurements.push_back(*rows[index * rows.size() / count]);
  const Validation validation = validate(machine, sample, request.model);

  std::vector<double> model_errors;
  const Json compared = json_list(validation.comparisons, [&](const Comparison& each) {
    const double model_us = each.forecast.time_us - each.forecast.breakdown.correction_us;
    model_errors.push_back(relative_error(model_us, each.row.time_us));
    return Json{{"collective", kind_name(each.row.kind)},
                {"algorithm", each.forecast.algorithm},
                {"ranks", or_null(each.row.ranks)},
                {"ranks_per_node", or_null(each.row.ranks_per_node)},
                {"bytes", each.row.bytes},
                {"measured_us", each.row.time_us},
                {"time_us", each.forecast.time_us},
                {"low_us", each.forecast.low_us},
                {"high_us", each.forecast.high_us},
                {"model_us", model_us},
                {"basis", name_of(each.forecast.basis)}};
  });
  return {{"timings", rows.size()},
          {"median_error", validation.overall.median_error},
          {"model_median_error", median(model_errors)},
          {"coverage", validation.overall.coverage},
          {"by_algorithm", json_list(validation.by_algorithm,
                                     [](const ErrorSummary& each) {
                                       return Json{{"label", each.label},
                                                   {"points", each.points},
                                                   {"median_error", each.median_error},
                                                   {"p90_error", each.p90_error}};
                                     })},
          {"rows", compared}};
}

}  // namespace collcast::cli
