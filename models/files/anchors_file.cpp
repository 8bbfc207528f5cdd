#include "models/files/anchors_file.hpp"

#include "models/measurement.hpp"

namespace collcast {
namespace {

// Wide enough for any fit, and narrow enough for the algebra to stay finite.
constexpr double largest_anchor_log = 100;
constexpr double least_anchor_scale = 1e-4;
constexpr double largest_anchor_scale = 1e3;

double read_scale(const Field& field) {
  return field.number(least_anchor_scale, largest_anchor_scale);
}

std::vector<Field> some_items(const Field& field) {
  std::vector<Field> items = field.items();
  if (items.empty()) field.fail("the list is empty");
  return items;
}

AnchoredCurve read_anchored_curve(const Field& field, std::size_t jobs) {
  field.allow_only({"job", "statistic", "op", "datatype", "root", "timings"});
  AnchoredCurve curve{static_cast<std::size_t>(field["job"].integer(0, std::int64_t(jobs) - 1))};
  field.read_named("statistic", curve.details.statistic);
  field.read_named("op", curve.details.op);
  field.read_named("datatype", curve.details.datatype);
  field.read_count("root", curve.details.root, 0);
  for (const Field& item : some_items(field["timings"])) {
    item.allow_only({"bytes", "time_us", "log_ratio", "runs"});
    const Bytes bytes = item["bytes"].bytes();
    if (!curve.timings.empty() && bytes <= curve.timings.back().bytes)
      item.fail("bytes must ascend");
    curve.timings.push_back({bytes, item["time_us"].number(shortest_time_us, longest_time_us),
                             item["log_ratio"].number(-largest_anchor_log, largest_anchor_log),
                             item["runs"].text()});
  }
  return curve;
}

AnchoredChoice read_anchored_choice(const Field& field, std::size_t jobs) {
  field.allow_only({"algorithm", "segment_bytes", "fanout", "protocol", "scale", "stand_ins",
                    "identified", "curves"});
  AnchoredChoice choice{.algorithm = field["algorithm"].text(),
                        .scale = read_scale(field["scale"])};
  field.read_bytes("segment_bytes", choice.segment_bytes);
  field.read_count("fanout", choice.fanout, 0);
  field.read_text("protocol", choice.protocol);
  for (const Field& item : field.items_of("stand_ins")) {
    item.allow_only({"from_bytes", "algorithm", "fanout"});
    const Bytes from_bytes = item["from_bytes"].bytes();
    if (!choice.stand_ins.empty() && from_bytes <= choice.stand_ins.back().from_bytes)
      item.fail("from_bytes must ascend");
    choice.stand_ins.push_back({from_bytes, item["algorithm"].text()});
    if (const auto fanout = item.find("fanout")) choice.stand_ins.back().fanout = fanout->count();
  }
  field.read_flag("identified", choice.is_identified);
  if (choice.is_identified && choice.stand_ins.empty())
    field.fail("`identified` needs `stand_ins`");
  for (const Field& item :
       choice.is_identified ? field["curves"].items() : some_items(field["curves"]))
    choice.curves.push_back(read_anchored_curve(item, jobs));
  return choice;
}

AnchoredCollective read_anchored_collective(const Field& field) {
  field.allow_only({"collective", "deviations", "jobs", "choices"});
  AnchoredCollective result{field["collective"].named<Collective>()};
  for (std::size_t part = 0; part < residual_parts.size(); ++part)
    result.deviations[part] =
        read_scale(field["deviations"][std::string(residual_parts[part].name)]);
  for (const Field& item : field["jobs"].items()) {
    item.allow_only({"ranks", "ranks_per_node", "placement", "scale"});
    result.jobs.push_back({item["ranks"].count(), item["ranks_per_node"].count(),
                           item["placement"].named<Placement>(), read_scale(item["scale"])});
  }
  for (const Field& item : some_items(field["choices"]))
    result.choices.push_back(read_anchored_choice(item, result.jobs.size()));
  return result;
}

Json anchored_curve_to_json(const AnchoredCurve& curve) {
  const CallDetails& details = curve.details;
  return {{"job", curve.job},
          {"statistic", name_of(details.statistic)},
          {"op", name_of(details.op)},
          {"datatype", details.datatype ? Json(name_of(*details.datatype)) : Json()},
          {"root", details.root},
          {"timings", json_list(curve.timings, [](const Anchor& anchor) {
             return Json{{"bytes", anchor.bytes},
                         {"time_us", anchor.time_us},
                         {"log_ratio", anchor.log_ratio},
                         {"runs", anchor.runs}};
           })}};
}

Json anchored_choice_to_json(const AnchoredChoice& choice) {
  const Json stand_ins = json_list(choice.stand_ins, [](const StandIn& each) {
    Json json{{"from_bytes", each.from_bytes}, {"algorithm", each.algorithm}};
    if (each.fanout) json["fanout"] = *each.fanout;
    return json;
  });
  return {{"algorithm", choice.algorithm},
          {"segment_bytes", choice.segment_bytes},
          {"fanout", or_null(choice.fanout)},
          {"protocol", choice.protocol.empty() ? Json() : Json(choice.protocol)},
          {"scale", choice.scale},
          {"stand_ins", stand_ins},
          {"identified", choice.is_identified},
          {"curves", json_list(choice.curves, anchored_curve_to_json)}};
}

}  // namespace

Anchors read_anchors(const Field& field) {
  Anchors anchors;
  for (const Field& item : field.items()) {
    if (anchors.find(item["collective"].named<Collective>()) != nullptr)
      item.fail("this collective is listed twice");
    anchors.collectives.push_back(read_anchored_collective(item));
  }
  return anchors;
}

Json anchors_to_json(const Anchors& anchors) {
  return json_list(anchors.collectives, [](const AnchoredCollective& each) {
    Json deviations = Json::object();
    for (std::size_t part = 0; part < residual_parts.size(); ++part)
      deviations[std::string(residual_parts[part].name)] = each.deviations[part];
    const Json jobs = json_list(each.jobs, [](const AnchoredJob& job) {
      return Json{{"ranks", job.ranks},
                  {"ranks_per_node", job.ranks_per_node},
                  {"placement", name_of(job.placement)},
                  {"scale", job.scale}};
    });
    return Json{{"collective", name_of(each.collective)},
                {"deviations", deviations},
                {"jobs", jobs},
                {"choices", json_list(each.choices, anchored_choice_to_json)}};
  });
}

}  // namespace collcast
