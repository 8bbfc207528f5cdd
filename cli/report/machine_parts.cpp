#include <set>

#include "cli/report/parts.hpp"
#include "data/presets.hpp"
#include "fit/fit.hpp"
#include "fit/gpu/gpu_base.hpp"
#include "fit/validate.hpp"
#include "models/anchors.hpp"
#include "models/files/machine_file.hpp"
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

/// A fitted machine gives its own timings back, so they say nothing of its errors. This fits those
/// of one collective again without every other size, and judges the new machine on the rest.
std::optional<Validation> validate_by_second_fit(const Machine& machine,
                                                 const std::vector<Comparison>& seen,
                                                 const Request& request) {
  const bool has_asked = std::ranges::any_of(
      seen, [&](const Comparison& each) { return each.row.is(request.collective); });
  const Kind kind = has_asked ? Kind(request.collective) : seen.at(0).row.kind;
  std::set<Bytes> sizes;
  for (const Comparison& each : seen) {
    if (each.row.is(kind)) sizes.insert(each.row.bytes);
  }
  if (sizes.size() < 2 * least_fitted_sizes - 1) return std::nullopt;
  MeasurementSet kept;
  MeasurementSet held_out;
  for (const Comparison& each : seen) {
    if (!each.row.is(kind)) continue;
    const bool is_kept = std::distance(sizes.begin(), sizes.find(each.row.bytes)) % 2 == 0;
    (is_kept ? kept : held_out).measurements.push_back(each.row);
  }
  FitOptions options{
      preset_machine(gpu_preset_for(kept.measurements, kept.assumed).value_or(default_base))};
  options.base.in_network = machine.in_network;
  return validate(fit_machine(kept, options).machine, held_out, request.model);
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

Json differences_data(const Machine& one, const Machine& other) {
  constexpr std::size_t most_listed = 12;
  const auto physics_of = [](const Machine& machine) {
    Json json = machine_to_json(machine);
    for (const char* key : {"name", "description", "version", "trust"}) json.erase(key);
    return json.flatten();
  };
  const Json ours = physics_of(one);
  const Json theirs = physics_of(other);
  Json all = ours;
  all.update(theirs);
  // A change to a link moves every curve of its level, so one figure speaks for each part.
  std::set<std::string> parts;
  Json rows = Json::array();
  for (const auto& [path, value] : all.items()) {
    const std::vector<std::string> steps = split(path, '/');
    if (ours.value(path, Json()) == theirs.value(path, Json()) || rows.size() == most_listed ||
        !parts.insert(steps.at(1) + (steps.size() > 2 ? steps[2] : "")).second)
      continue;
    std::vector<std::string> words(steps.begin() + 1, steps.end());
    if (words[0] == "levels") words[1] = all.value("/levels/" + words[1] + "/name", "");
    rows.push_back({{"name", join(words, ".")},
                    {"here", ours.value(path, Json())},
                    {"there", theirs.value(path, Json())}});
  }
  return rows;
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
  Validation validation = validate(machine, sample, request.model);
  std::vector<Comparison> seen;
  MeasurementSet unseen;
  for (const Comparison& each : validation.comparisons) {
    constexpr double given_back = 1e-3;
    if (each.forecast.basis == Basis::measured &&
        relative_error(each.forecast.time_us, each.row.time_us) < given_back) {
      seen.push_back(each);
    } else {
      unseen.measurements.push_back(each.row);
    }
  }
  // A few timings that the fit left out as freaks are no fair sample.
  const bool needs_second_fit = seen.size() > 4 * unseen.measurements.size();
  if (needs_second_fit) {
    std::optional<Validation> second = validate_by_second_fit(machine, seen, request);
    if (!second) return nullptr;
    validation = std::move(*second);
  } else if (!seen.empty()) {
    validation = validate(machine, unseen, request.model);
  }

  const Json compared = json_list(validation.comparisons, [&](const Comparison& each) {
    const double model_us = each.forecast.time_us - each.forecast.breakdown.correction_us;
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
          {"by_second_fit", needs_second_fit},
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
