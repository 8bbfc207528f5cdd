#include <fmt/format.h>

#include "models/files/csv.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/log.hpp"

namespace collcast {
namespace {

struct TimeColumn {
  CsvTable::Column names;
  double to_us = 1;
  std::optional<Probe> probe;  ///< For a table with several quantities in each row.
};

const std::vector<TimeColumn>& time_columns() {
  static const std::vector<TimeColumn> columns = {
      {{"time_us", "time_usec", "latency_us", "avg_latency_us", "half_round_trip_us"}},
      {{"time_ns", "latency_ns"}, 1e-3},
      {{"time_ms", "latency_ms"}, 1e3},
      {{"time_s", "time_seconds", "latency_s", "latency_seconds"}, 1e6},
      {{"send_us"}, 1, Probe::send_overhead},
      {{"recv_us", "receive_us"}, 1, Probe::receive_overhead}};
  return columns;
}

std::vector<CsvTable::Column> tidy_columns() {
  std::vector<CsvTable::Column> columns = {{"collective", "kind"},
                                           {"algorithm"},
                                           {"library"},
                                           {"transport"},
                                           {"ranks", "processes", "np"},
                                           {"ranks_per_node", "ppn"},
                                           {"bytes", "size", "size_bytes", "message_size"},
                                           {"statistic"},
                                           {"datatype"},
                                           {"op"},
                                           {"level"},
                                           {"placement"},
                                           {"segment_bytes"},
                                           {"fanout"},
                                           {"root"},
                                           {"buffers"},
                                           {"protocol"},
                                           {"channels"},
                                           {"nics"},
                                           {"gpu"},
                                           {"hosts"}};
  for (const TimeColumn& column : time_columns()) columns.push_back(column.names);
  return columns;
}

/// `intra-socket` and `Intra Socket` are the standard level; any other name is the user's own.
std::string level_named(const std::string& text) {
  for (const char* level : standard_levels) {
    if (name_key(level) == name_key(text)) return level;
  }
  return text;
}

/// Empty where the library chose.
std::string protocol_named(const CsvTable::Row& row) {
  const std::vector<std::string> known = {"ll", "ll128", "simple"};
  std::string key = name_key(row.text("protocol"));
  if (key.empty() || key == "default") return "";
  if (std::ranges::find(known, key) == known.end())
    throw InputError(row.where, unknown_name("protocol", row.text("protocol"), known).what());
  return key;
}

/// Nothing for a collective that has no model.
std::optional<Kind> kind_of(const CsvTable::Row& row, const CsvTable& table,
                            const ImportOptions& options) {
  if (!row.has("collective")) {
    if (!options.collective && (table.has("collective") || table.has("algorithm") ||
                                (table.has("ranks") && !table.has("level")))) {
      throw InputError(row.where,
                       "the row names no collective; add that column, or give --collective");
    }
    return table.has("level") ? Collective::pingpong
                              : options.collective.value_or(Collective::pingpong);
  }
  if (const auto probe = find_named<Probe>(row.text("collective"))) return *probe;
  const std::string key = name_key(row.text("collective"));
  if (key.ends_with('v') || key.ends_with("scan") || key == "alltoallw" ||
      key == "reducescatterblock")
    return std::nullopt;
  return row.named<Collective>("collective");
}

Measurement describe(const CsvTable::Row& row, Kind kind, const ImportOptions& options) {
  const auto count = [&](const char* column, Rank low) {
    return row.has(column) ? std::optional(static_cast<Rank>(row.integer(column, low, max_ranks)))
                           : std::nullopt;
  };
  const std::string listed = row.text("hosts");
  const std::vector<std::string_view> hosts = words_of(listed, " ,;");
  Measurement result{.kind = kind,
                     .bytes = kind == Kind(Collective::barrier) ? 0 : row.bytes("bytes"),
                     .statistic = row.has("statistic") ? row.named<Statistic>("statistic")
                                                       : options.statistic.value_or(Statistic::max),
                     .level = level_named(row.text("level")),
                     .ranks = count("ranks", 1),
                     .ranks_per_node = count("ranks_per_node", 1),
                     .algorithm = row.text("algorithm"),
                     .fanout = count("fanout", 0),
                     .root = count("root", 0).value_or(0),
                     .library = row.text("library"),
                     .transport = row.text("transport"),
                     .gpu_buffers = name_key(row.text("buffers")) == "gpu" ||
                                    name_key(row.text("library")).starts_with("nccl") ||
                                    row.has("gpu"),
                     .protocol = protocol_named(row),
                     .channels = count("channels", 1),
                     .nics = count("nics", 1),
                     .gpu = row.text("gpu"),
                     .hosts = join({hosts.begin(), hosts.end()}, ",")};
  if (row.has("datatype")) result.datatype = row.named<Datatype>("datatype");
  if (row.has("op")) result.op = row.named<Op>("op");
  if (row.has("placement")) result.placement = row.named<Placement>("placement");
  if (row.has("segment_bytes")) result.segment_bytes = row.bytes("segment_bytes");
  return result;
}

/// Watches a table for times that cannot be what they say.
class Plausibility {
 public:
  /// A file that was cut short may end inside a number, which then lacks a digit or more.
  [[nodiscard]] bool seems_cut(const Measurement& row) const {
    return last_ && row.kind == last_->kind && row.level == last_->level &&
           row.ranks == last_->ranks && row.algorithm == last_->algorithm &&
           row.bytes > last_->bytes && 2 * row.time_us < last_->time_us;
  }

  void note(const Measurement& row, std::size_t line) {
    last_ = row;
    if (!std::holds_alternative<Collective>(row.kind) || row.ranks == 1 || row.time_us <= 0) return;
    // Two cores take longer than this to pass a word, and the links of a GPU are slower.
    constexpr double least_us = 0.01;
    constexpr double most_bytes_per_us = 3e6;
    ++rows_;
    if (row.time_us >= least_us &&
        static_cast<double>(row.bytes) <= most_bytes_per_us * row.time_us)
      return;
    if (impossible_rows_++ == 0) first_impossible_ = {row, line};
  }

  /// One such row may be a slip. Many are in another unit.
  void require_possible(const Log& log) const {
    if (impossible_rows_ < 3 || 4 * impossible_rows_ < rows_) return;
    const auto& [row, line] = first_impossible_;
    throw InputError(
        log.place(line),
        fmt::format("no network sends {} in {:g} µs, and {} more rows are as quick. If the times "
                    "are in another unit, name the column time_ms or time_s",
                    format_bytes(row.bytes), row.time_us, impossible_rows_ - 1));
  }

 private:
  std::optional<Measurement> last_;
  std::pair<Measurement, std::size_t> first_impossible_;
  std::size_t rows_ = 0;
  std::size_t impossible_rows_ = 0;
};

}  // namespace

bool read_tidy_csv(Log& log) {
  const CsvTable table(log.text, log.place(0).file, tidy_columns(),
                       [](const CsvTable& header) { return header.has("bytes"); });
  if (!table.found()) return false;
  std::vector<TimeColumn> present;
  std::ranges::copy_if(time_columns(), std::back_inserter(present),
                       [&](const TimeColumn& column) { return table.has(column.names[0]); });
  if (present.empty())
    throw InputError(table.header_line(),
                     "the header has no column time_us (or time_ns, time_ms or time_s)");
  // The same time in a second unit is not a second measurement.
  present.erase(std::remove_if(present.begin() + 1, present.end(),
                               [](const TimeColumn& column) { return !column.probe; }),
                present.end());
  Plausibility plausibility;
  const bool ends_in_number =
      !log.text.empty() && std::isdigit(static_cast<unsigned char>(log.text.back())) != 0;
  table.for_each_row([&](const CsvTable::Row& row) {
    const std::size_t line = row.where.number - 1;
    const std::optional<Kind> kind = kind_of(row, table, log.options);
    if (!kind) return log.leave_out(line, "there is no model for " + row.text("collective"));
    for (const TimeColumn& column : present) {
      Measurement measurement =
          describe(row, column.probe ? Kind(*column.probe) : *kind, log.options);
      measurement.time_us = row.number(column.names[0]) * column.to_us;
      if (ends_in_number && line + 1 == log.lines.size() && present.size() == 1 &&
          log.text.ends_with(row.text(column.names[0])) && plausibility.seems_cut(measurement))
        return log.leave_out(
            line,
            "the last line has no end and its time is out of line, so the file seems cut short");
      plausibility.note(measurement, line);
      log.add(std::move(measurement), line);
    }
  });
  plausibility.require_possible(log);
  return true;
}

}  // namespace collcast
