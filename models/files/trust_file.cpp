#include "models/files/trust_file.hpp"

#include "models/call.hpp"
#include "models/files/anchors_file.hpp"

namespace collcast {

namespace {

constexpr double largest_log = 10;

}  // namespace

Provenances read_provenance(const Field& trust) {
  Provenances parameters;
  for (const auto& [name, item] : trust.members_of("parameters")) {
    item.allow_only({"origin", "source", "uncertainty"});
    parameters[name] = {.origin = item["origin"].named<Origin>(),
                        .uncertainty = item["uncertainty"].number(0, largest_log)};
    item.read_text("source", parameters[name].source);
  }
  return parameters;
}

Evidence read_evidence(const Field& trust) {
  trust.allow_only({"parameters", "fit_error", "measured", "calibrations", "anchors", "as_timed"});
  Evidence evidence;
  for (const auto& [name, item] : trust.members_of("fit_error")) {
    const std::optional<Model> model = find_named<Model>(name);
    if (!model) item.fail("this is not the name of a model");
    evidence.fit_error[*model] = item.number(0, largest_log);
  }
  if (const auto range = trust.find("measured")) {
    evidence.measured = {(*range)["smallest_bytes"].bytes(), (*range)["largest_bytes"].bytes(),
                         (*range)["max_nodes"].count(), (*range)["max_ranks_per_node"].count()};
  }
  for (const Field& item : trust.items_of("calibrations")) {
    Calibration& calibration = evidence.calibrations.emplace_back(
        Calibration{item["collective"].named<Collective>(), item["algorithm"].text(),
                    item["statistic"].named<Statistic>(), item["error"].number(0, largest_log)});
    for (const Field& point : item.items_of("correction")) {
      calibration.correction.push_back({point["bytes"].bytes(), point["ranks"].count(),
                                        point["log_ratio"].number(-largest_log, largest_log)});
    }
  }
  if (const auto anchors = trust.find("anchors"))
    evidence.anchors = std::make_shared<const Anchors>(read_anchors(*anchors));
  return evidence;
}

Json trust_to_json(const Provenances& parameters, const Evidence& evidence) {
  Json json = {{"parameters", Json::object()}, {"fit_error", Json::object()}};
  for (const auto& [name, provenance] : parameters) {
    json["parameters"][name] = {{"origin", name_of(provenance.origin)},
                                {"source", provenance.source},
                                {"uncertainty", provenance.uncertainty}};
  }
  for (const auto& [model, error] : evidence.fit_error) json["fit_error"][name_of(model)] = error;
  if (const auto& range = evidence.measured) {
    json["measured"] = {{"smallest_bytes", range->smallest_bytes},
                        {"largest_bytes", range->largest_bytes},
                        {"max_nodes", range->max_nodes},
                        {"max_ranks_per_node", range->max_ranks_per_node}};
  }
  json["calibrations"] = json_list(evidence.calibrations, [](const Calibration& calibration) {
    const Json correction = json_list(calibration.correction, [](const Residual& point) {
      return Json{{"bytes", point.bytes}, {"ranks", point.ranks}, {"log_ratio", point.log_ratio}};
    });
    return Json{{"collective", name_of(calibration.collective)},
                {"algorithm", calibration.algorithm},
                {"statistic", name_of(calibration.statistic)},
                {"error", calibration.error},
                {"correction", correction}};
  });
  if (evidence.anchors) json["anchors"] = anchors_to_json(*evidence.anchors);
  return json;
}

void migrate_inferred_defaults(const Field& root, Evidence& evidence) {
  const std::vector<Field> items = root.items_of("inferred_defaults");
  if (items.empty()) return;
  Anchors anchors = evidence.anchors ? *evidence.anchors : Anchors{};
  const MeasuredRange range = evidence.measured.value_or(MeasuredRange{});
  for (const Field& item : items) {
    const auto collective = item["collective"].named<Collective>();
    auto timed =
        std::ranges::find(anchors.collectives, collective, &AnchoredCollective::collective);
    if (timed == anchors.collectives.end()) {
      timed = anchors.collectives.insert(timed, {collective});
      std::ranges::transform(residual_parts, timed->deviations.begin(),
                             &ResidualPart::usual_deviation);
    }
    auto usual = std::ranges::find(timed->choices, "default", &AnchoredChoice::algorithm);
    if (usual == timed->choices.end()) usual = timed->choices.insert(usual, {"default"});
    if (usual->only_resembles()) continue;
    // The sizes were those of one rank, in jobs up to the largest that was measured.
    const double ranks =
        is_chosen_by_total(collective) ? 1.0 * range.max_nodes * range.max_ranks_per_node : 1;
    const auto from_bytes = static_cast<Bytes>(
        std::min<double>(ranks * static_cast<double>(item["from_bytes"].bytes()), max_bytes));
    std::erase_if(usual->stand_ins,
                  [&](const StandIn& each) { return each.from_bytes >= from_bytes; });
    usual->stand_ins.push_back({from_bytes, item["algorithm"].text()});
    usual->is_identified = true;
  }
  evidence.anchors = std::make_shared<const Anchors>(std::move(anchors));
}

}  // namespace collcast
