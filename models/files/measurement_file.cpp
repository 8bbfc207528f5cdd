#include "models/files/measurement_file.hpp"

#include <fmt/format.h>

#include "models/files/json_document.hpp"

namespace collcast {
namespace {

/// A real one has two. The parser goes over an object's siblings each time that it ends one.
constexpr std::size_t max_objects_in_a_part = 64;

Measurement read_measurement(const Field& field) {
  Measurement row{.kind = field["kind"].parsed(parse_kind),
                  .bytes = field["bytes"].bytes(),
                  .time_us = field["time_us"].number(),
                  .source = {field.source()}};
  if (row.time_us == 0) field["time_us"].fail("a time must be above zero");
  field.read_named("statistic", row.statistic);
  field.read_number("spread", row.spread);
  field.read_count("samples", row.samples);
  field.read_text("level", row.level);
  field.read_count("ranks", row.ranks);
  field.read_count("ranks_per_node", row.ranks_per_node);
  field.read_named("placement", row.placement);
  field.read_text("algorithm", row.algorithm);
  field.read_bytes("segment_bytes", row.segment_bytes);
  field.read_count("fanout", row.fanout, 0);
  field.read_count("root", row.root, 0);
  field.read_named("datatype", row.datatype);
  field.read_named("op", row.op);
  field.read_text("library", row.library);
  field.read_text("transport", row.transport);
  field.read_flag("gpu_buffers", row.gpu_buffers);
  field.read_flag("nonblocking", row.nonblocking);
  field.read_text("protocol", row.protocol);
  field.read_count("channels", row.channels);
  field.read_count("nics", row.nics);
  field.read_text("gpu", row.gpu);
  field.read_count("groups", row.groups);
  if (const auto times = field.find("rank_times")) {
    row.rank_times = {(*times)["min_us"].number(), (*times)["mean_us"].number(),
                      (*times)["max_us"].number()};
  }
  field.read_flag("wrong_results", row.wrong_results);
  field.read_text("settings", row.settings);
  field.read_text("hosts", row.hosts);
  field.read_flag("lacks_gpudirect", row.lacks_gpudirect);
  field.read_flag("one_of_copies", row.is_one_of_copies);
  field.read_text("file", row.source.file);
  if (const auto line = field.find("line")) row.source.number = line->integer(0, max_bytes);
  return row;
}

Json measurement_to_json(const Measurement& row) {
  Json json = {{"kind", kind_name(row.kind)}, {"bytes", row.bytes}, {"time_us", row.time_us}};
  const auto put = [&](const char* key, bool is_known, const auto& value) {
    if (is_known) json[key] = value;
  };
  put("statistic", row.collective().has_value(), name_of(row.statistic));
  put("spread", row.spread.has_value(), row.spread.value_or(0));
  put("samples", row.samples.has_value(), row.samples.value_or(0));
  put("level", !row.level.empty(), row.level);
  put("ranks", row.ranks.has_value(), row.ranks.value_or(0));
  put("ranks_per_node", row.ranks_per_node.has_value(), row.ranks_per_node.value_or(0));
  put("placement", row.placement != Placement::block, name_of(row.placement));
  put("algorithm", !row.algorithm.empty(), row.algorithm);
  put("segment_bytes", row.segment_bytes.has_value(), row.segment_bytes.value_or(0));
  put("fanout", row.fanout.has_value(), row.fanout.value_or(0));
  put("root", row.root != 0, row.root);
  put("datatype", row.datatype.has_value(), name_of(row.datatype.value_or(Datatype{})));
  put("op", row.op != Op::sum, name_of(row.op));
  put("library", !row.library.empty(), row.library);
  put("transport", !row.transport.empty(), row.transport);
  put("gpu_buffers", row.gpu_buffers, true);
  put("nonblocking", row.nonblocking, true);
  put("protocol", !row.protocol.empty(), row.protocol);
  put("channels", row.channels.has_value(), row.channels.value_or(0));
  put("nics", row.nics.has_value(), row.nics.value_or(0));
  put("gpu", !row.gpu.empty(), row.gpu);
  put("groups", row.groups > 1, row.groups);
  if (const std::optional<RankTimes>& times = row.rank_times) {
    json["rank_times"] = {
        {"min_us", times->min_us}, {"mean_us", times->mean_us}, {"max_us", times->max_us}};
  }
  put("wrong_results", row.wrong_results, true);
  put("settings", !row.settings.empty(), row.settings);
  put("hosts", !row.hosts.empty(), row.hosts);
  put("lacks_gpudirect", row.lacks_gpudirect, true);
  put("one_of_copies", row.is_one_of_copies, true);
  put("file", row.source.number > 0, row.source.file);
  put("line", row.source.number > 0, row.source.number);
  return json;
}

/// Older readers would refuse a later kind, and pass over a later field in silence.
int version_needed_by(const Measurement& row) {
  if (row.kind >= Kind(Probe::survey) || !row.hosts.empty() || row.lacks_gpudirect ||
      row.is_one_of_copies || row.datatype == Datatype::float8)
    return 4;
  if (row.is(Probe::call_overhead)) return 3;
  return row.kind >= Kind(Probe::first_touch) || !row.protocol.empty() || row.channels ||
                 row.nics || !row.gpu.empty() || row.groups > 1 || row.rank_times ||
                 row.wrong_results || !row.settings.empty()
             ? 2
             : 1;
}

MeasurementSet read_heading(const Field& root) {
  root.require_format(measurements_format, measurements_version);
  MeasurementSet set;
  for (const auto& [key, value] : root.members_of("provenance")) set.provenance[key] = value.text();
  root.read_count("sockets_per_node", set.sockets_per_node);
  root.read_count("cores_per_socket", set.cores_per_socket);
  for (const Field& warning : root.items_of("warnings")) set.warnings.push_back(warning.text());
  for (const Field& assumption : root.items_of("assumed")) set.assumed.push_back(assumption.text());
  if (!root["measurements"].json().is_array()) root["measurements"].fail("expected a list");
  return set;
}

/// The object on one line, without its braces.
std::string members_of(const Json& object) {
  const std::string text = to_text(object, -1);
  return text.substr(1, text.rfind('}') - 1);
}

Json heading_to_json(const MeasurementSet& set, int version) {
  return {{"format", measurements_format},
          {"version", version},
          {"provenance", set.provenance},
          {"sockets_per_node", or_null(set.sockets_per_node)},
          {"cores_per_socket", or_null(set.cores_per_socket)},
          {"warnings", set.warnings},
          {"assumed", set.assumed}};
}

}  // namespace

MeasurementSet visit_measurements(std::string_view text, const std::string& source,
                                  const std::function<void(Measurement)>& visit) {
  using Event = nlohmann::json::parse_event_t;
  bool is_named = false;
  bool is_in_list = false;
  std::size_t rows = 0;
  // A wrong format or version explains a bad row, so it is reported first.
  std::optional<FieldError> bad_row;
  std::size_t objects = 0;
  const auto keeps = [&](int depth, Event event, const nlohmann::json& value) {
    if (event == Event::object_start) {
      objects = is_in_list && depth == 2 ? 1 : objects + 1;
      if (objects > max_objects_in_a_part) {
        throw InputError({source}, fmt::format("a measurement or the heading holds more objects "
                                               "than the limit of {}",
                                               max_objects_in_a_part));
      }
    }
    if (depth == 1) {
      if (event == Event::key) is_named = value == "measurements";
      is_in_list = is_named && event == Event::array_start;
    }
    if (!is_in_list || depth != 2 || event == Event::object_start || event == Event::array_start)
      return true;
    try {
      const std::string path = "measurements[" + std::to_string(rows++) + "]";
      if (!bad_row) visit(read_measurement(Field(value, source, path)));
    } catch (const FieldError& error) {
      bad_row = error;
    }
    return false;
  };
  const nlohmann::json json = parse_json_keeping(text, source, keeps);
  try {
    MeasurementSet set = read_heading(Field(json, source));
    if (!bad_row) return set;
  } catch (const FieldError& error) {
    bad_row = error;
  }
  throw with_line(bad_row.value(), text, source);
}

MeasurementSet parse_measurements(std::string_view text, const std::string& source) {
  std::vector<Measurement> rows;
  MeasurementSet set =
      visit_measurements(text, source, [&](Measurement row) { rows.push_back(std::move(row)); });
  set.measurements = std::move(rows);
  return set;
}

Json measurements_to_json(const MeasurementSet& set) {
  int version = 1;
  for (const Measurement& row : set.measurements)
    version = std::max(version, version_needed_by(row));
  Json json = heading_to_json(set, version);
  json["measurements"] = json_list(set.measurements, measurement_to_json);
  return json;
}

void MeasurementWriter::add(const Measurement& row) {
  Json rest = measurement_to_json(row);
  for (const char* key : {"line", "rank_times", "samples", "spread", "time_us", "bytes", "kind"})
    rest.erase(key);
  const std::string* const description = &*descriptions_.insert(members_of(rest)).first;
  rows_.push_back({row.kind, row.bytes, row.time_us, row.spread, row.samples, row.rank_times,
                   row.source.number, description});
  version_ = std::max(version_, version_needed_by(row));
}

std::string MeasurementWriter::take_text(const MeasurementSet& notes) {
  std::string text = to_text(heading_to_json(notes, version_));
  text.replace(text.rfind("\n}"), std::string::npos, ",\n  \"measurements\": [");
  // A string that outgrew its room would be copied, and room that is never written costs nothing.
  constexpr std::size_t most_for_numbers = 320;
  std::size_t room = text.size();
  for (const Timed& row : rows_) room += row.description->size() + most_for_numbers;
  text.reserve(room);
  for (; !rows_.empty(); rows_.pop_front()) {
    const Timed& row = rows_.front();
    Json numbers = measurement_to_json({.kind = row.kind,
                                        .bytes = row.bytes,
                                        .time_us = row.time_us,
                                        .spread = row.spread,
                                        .samples = row.samples,
                                        .rank_times = row.rank_times});
    numbers.erase("statistic");
    text += "\n    {" + members_of(numbers);
    if (!row.description->empty()) text += "," + *row.description;
    if (row.line > 0) text += ",\"line\":" + std::to_string(row.line);
    text += rows_.size() > 1 ? "}," : "}";
  }
  text += "\n  ]\n}\n";
  return text;
}

std::string measurements_to_text(const MeasurementSet& set) {
  MeasurementWriter writer;
  for (const Measurement& row : set.measurements) writer.add(row);
  return writer.take_text(set);
}

}  // namespace collcast
