#include "probes/mpi/output.hpp"

#include <iomanip>
#include <iostream>
#include <sstream>

#include "models/atomic_file.hpp"
#include "probes/stream.hpp"

namespace collcast::probe {
namespace {

std::string json_string(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return letter < ' ' || letter > '~'; }, ' ');
  std::ostringstream out;
  out << std::quoted(text);
  return out.str();
}

class JsonObject {
 public:
  JsonObject& raw(const std::string& key, const std::string& json) {
    members_.push_back(json_string(key) + ": " + json);
    return *this;
  }
  JsonObject& text(const std::string& key, const std::string& value) {
    return value.empty() ? *this : raw(key, json_string(value));
  }
  template <typename Number>
  JsonObject& number(const std::string& key, const std::optional<Number>& value) {
    if (!value) return *this;
    std::ostringstream out;
    out << *value;
    return raw(key, out.str());
  }
  [[nodiscard]] std::string str(const std::string& gap = " ") const {
    return "{" + join(members_, "," + gap) + "}";
  }

 private:
  std::vector<std::string> members_;
};

std::string to_text(const Measurement& row) {
  JsonObject object;
  object.text("kind", kind_name(row.kind))
      .number("bytes", std::optional(row.bytes))
      .number("time_us", std::optional(row.time_us))
      .number("spread", row.spread)
      .number("samples", row.samples)
      .text("level", row.level)
      .number("ranks", row.ranks)
      .number("ranks_per_node", row.ranks_per_node)
      .text("algorithm", row.algorithm)
      .number("segment_bytes", row.segment_bytes)
      .number("fanout", row.fanout)
      .text("library", row.library)
      .text("hosts", row.hosts);
  if (row.groups > 1) object.number("groups", std::optional(row.groups));
  if (row.placement != Placement::block) object.text("placement", name_of(row.placement));
  if (row.datatype) object.text("datatype", name_of(*row.datatype)).text("op", name_of(row.op));
  if (row.collective())
    object.text("statistic", name_of(row.statistic)).number("root", std::optional(row.root));
  return object.str();
}

std::string to_text(const MeasurementSet& set, const std::string& gap) {
  JsonObject provenance;
  for (const auto& [key, value] : set.provenance) provenance.text(key, value);
  std::vector<std::string> warnings;
  std::ranges::transform(set.warnings, std::back_inserter(warnings), json_string);
  std::vector<std::string> rows;
  rows.reserve(set.measurements.size());
  for (const Measurement& row : set.measurements) rows.push_back(gap + to_text(row));
  const auto is_new = [](const Measurement& row) { return row.kind >= Kind(Probe::survey); };
  const int version = std::ranges::any_of(set.measurements, is_new) ? 4 : 3;
  return JsonObject()
             .text("format", measurements_format)
             .number("version", std::optional(version))
             .raw("provenance", provenance.str())
             .number("sockets_per_node", set.sockets_per_node)
             .number("cores_per_socket", set.cores_per_socket)
             .raw("warnings", "[" + join(warnings, ", ") + "]")
             .raw("assumed", "[]")
             .raw("measurements", "[" + join(rows, ",") + "]")
             .str(gap) +
         "\n";
}

}  // namespace

void Output::add(Measurement measurement) {
  if (!is_writer_) return;
  if (measurement.library.empty()) measurement.library = set_.provenance["library"];
  if (stream_) {
    std::cout << std::string(stream_marker) +
                     to_text(MeasurementSet{.measurements = {measurement}}, " ")
              << std::flush;
  } else {
    set_.measurements.push_back(std::move(measurement));
  }
}

void Output::warn(const std::string& warning) { add_once(set_.warnings, warning); }

void Output::finish(const std::string& path) {
  if (!is_writer_) return;
  if (stream_) {
    std::cout << std::string(stream_marker) + to_text(set_, " ") << std::flush;
    return;
  }
  for (const std::string& warning : set_.warnings) std::cerr << "warning: " << warning << '\n';
  sort_measurements(set_.measurements);
  if (path.empty()) {
    std::cout << to_text(set_, "\n ") << std::flush;
  } else {
    write_or_rescue(path, to_text(set_, "\n "));
  }
}

}  // namespace collcast::probe
