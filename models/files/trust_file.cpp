#include "models/files/trust_file.hpp"

#include "models/files/anchors_file.hpp"

namespace collcast {

Trust read_trust(const Field& field) {
  field.allow_only({"parameters", "fit_error", "measured", "calibrations", "anchors"});
  constexpr double largest_log = 10;
  Trust trust;
  for (const auto& [name, item] : field.members_of("parameters")) {
    item.allow_only({"origin", "source", "uncertainty"});
    Provenance& provenance =
        trust.parameters[name] = {.origin = item["origin"].named<Origin>(),
                                  .uncertainty = item["uncertainty"].number(0, largest_log)};
    item.read_text("source", provenance.source);
  }
  for (const auto& [name, item] : field.members_of("fit_error")) {
    const std::optional<Model> model = find_named<Model>(name);
    if (!model) item.fail("this is not the name of a model");
    trust.fit_error[*model] = item.number(0, largest_log);
  }
  if (const auto range = field.find("measured")) {
    trust.measured = {(*range)["smallest_bytes"].bytes(), (*range)["largest_bytes"].bytes(),
                      (*range)["max_nodes"].count(), (*range)["max_ranks_per_node"].count()};
  }
  for (const Field& item : field.items_of("calibrations")) {
    Calibration& calibration = trust.calibrations.emplace_back(
        Calibration{item["collective"].named<Collective>(), item["algorithm"].text(),
                    item["statistic"].named<Statistic>(), item["error"].number(0, largest_log)});
    for (const Field& point : item.items_of("correction")) {
      calibration.correction.push_back({point["bytes"].bytes(), point["ranks"].count(),
                                        point["log_ratio"].number(-largest_log, largest_log)});
    }
  }
  if (const auto anchors = field.find("anchors"))
    trust.anchors = std::make_shared<const Anchors>(read_anchors(*anchors));
  return trust;
}

Json trust_to_json(const Trust& trust) {
  Json json = {{"parameters", Json::object()}, {"fit_error", Json::object()}};
  for (const auto& [name, provenance] : trust.parameters) {
    json["parameters"][name] = {{"origin", name_of(provenance.origin)},
                                {"source", provenance.source},
                                {"uncertainty", provenance.uncertainty}};
  }
  for (const auto& [model, error] : trust.fit_error) json["fit_error"][name_of(model)] = error;
  if (const auto& range = trust.measured) {
    json["measured"] = {{"smallest_bytes", range->smallest_bytes},
                        {"largest_bytes", range->largest_bytes},
                        {"max_nodes", range->max_nodes},
                        {"max_ranks_per_node", range->max_ranks_per_node}};
  }
  json["calibrations"] = json_list(trust.calibrations, [](const Calibration& calibration) {
    const Json correction = json_list(calibration.correction, [](const Residual& point) {
      return Json{{"bytes", point.bytes}, {"ranks", point.ranks}, {"log_ratio", point.log_ratio}};
    });
    return Json{{"collective", name_of(calibration.collective)},
                {"algorithm", calibration.algorithm},
                {"statistic", name_of(calibration.statistic)},
                {"error", calibration.error},
                {"correction", correction}};
  });
  if (trust.anchors) json["anchors"] = anchors_to_json(*trust.anchors);
  return json;
}

}  // namespace collcast
