#include "fit/timings/runs.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>

#include "fit/messages/piecewise.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// Keeps the rows whose `trait` is the commonest, or the one asked for. An empty trait goes with
/// any.
void keep_one_kind(std::vector<Measurement>& rows,
                   const std::function<std::string(const Measurement&)>& trait,
                   const FitOptions& options, std::vector<std::string>& warnings) {
  std::map<std::string, std::pair<std::string, std::size_t>> kinds;
  // `Open MPI v4.1.4` and `openmpi 4.1.4` are one library.
  const auto key_of = [&](const Measurement& row) {
    std::string key = name_key(trait(row));
    const std::size_t digit = key.find_first_of("0123456789");
    return digit != std::string::npos && digit > 0 && key[digit - 1] == 'v'
               ? key.erase(digit - 1, 1)
               : key;
  };
  for (const Measurement& row : rows) {
    if (!trait(row).empty()) ++kinds.try_emplace(key_of(row), trait(row), 0).first->second.second;
  }
  if (kinds.size() < 2) return;
  const auto chosen = std::ranges::max_element(kinds, {}, [&](const auto& kind) {
    return std::pair(
        !options.only.empty() && name_key(kind.second.first).starts_with(name_key(options.only)),
        kind.second.second);
  });
  std::vector<std::string> others;
  for (const auto& [key, kind] : kinds) {
    if (key != chosen->first)
      others.push_back(fmt::format("{} rows of {}", kind.second, kind.first));
  }
  if (options.pool) {
    warnings.push_back(fmt::format("unlike runs are pooled as asked: {} with {}",
                                   chosen->second.first, join(others, ", ")));
    return;
  }
  warnings.push_back(
      fmt::format("the files hold unlike runs, so {} was fitted and {} left out; pick another with "
                  "--only, or fit them all together with --pool",
                  chosen->second.first, join(others, ", ")));
  std::erase_if(rows, [&](const Measurement& row) {
    return !trait(row).empty() && key_of(row) != chosen->first;
  });
}

/// A log does not name its transport, but two transports at one level differ far more than two runs
/// do.
std::map<std::string, std::string> group_files_by_speed(const std::vector<Measurement>& rows,
                                                        const std::string& level) {
  constexpr double unlike_factor = 2;
  std::map<std::string, std::vector<Point>> by_file;
  for (const Measurement& row : rows) {
    if (row.is(Collective::pingpong) && row.level == level)
      by_file[row.source.file].push_back({row.bytes, row.time_us});
  }
  std::vector<std::pair<std::string, Curve>> exemplars;
  std::map<std::string, std::string> group_of;
  for (const auto& entry : by_file) {
    const std::vector<Point> points = median_by_size(entry.second);
    auto alike = std::ranges::find_if(exemplars, [&](const auto& exemplar) {
      std::vector<double> distances;
      for (const Point& point : points) {
        if (point.bytes < by_file[exemplar.first].front().bytes ||
            point.bytes > by_file[exemplar.first].back().bytes)
          continue;
        distances.push_back(std::abs(std::log(exemplar.second.at(point.bytes) / point.time_us)));
      }
      return !(median(distances) > std::log(unlike_factor));
    });
    if (alike == exemplars.end()) {
      by_file[entry.first] = points;
      alike = exemplars.emplace(alike, entry.first, fit_curve(points));
    }
    group_of[entry.first] = alike->first + " (by its ping-pong, a transport or level of its own)";
  }
  return group_of;
}

}  // namespace

std::string underlying_library(const Measurement& row) {
  const std::string key = name_key(row.library);
  if (key.starts_with("unknown") || key.starts_with("unrecorded")) return "";
  constexpr std::string_view over = " over ";
  const std::size_t place = row.library.find(over);
  return place == std::string::npos ? row.library : row.library.substr(place + over.size());
}

std::vector<Measurement> possible_rows(const MeasurementSet& set,
                                       std::vector<std::string>& warnings) {
  std::vector<Measurement> rows = set.measurements;
  const std::size_t impossible = std::erase_if(rows, [](const Measurement& row) {
    return row.time_us < shortest_time_us || row.time_us > longest_time_us;
  });
  if (impossible > 0)
    warnings.push_back(
        fmt::format("left out {} timings below {:g} or above {:g} µs; check their unit", impossible,
                    shortest_time_us, longest_time_us));
  return rows;
}

std::vector<Measurement> like_runs(const std::vector<Measurement>& rows, const FitOptions& options,
                                   std::vector<std::string>& warnings) {
  std::vector<Measurement> kept = rows;
  using Row = const Measurement&;
  keep_one_kind(
      kept, [](Row row) { return row.gpu_buffers ? "GPU buffers" : "host buffers"; }, options,
      warnings);
  keep_one_kind(
      kept, [](Row row) { return row.nonblocking ? "non-blocking calls" : "blocking calls"; },
      options, warnings);
  keep_one_kind(kept, underlying_library, options, warnings);
  std::set<std::string> levels;
  for (Row row : kept) levels.insert(row.level);
  for (const std::string& level : levels) {
    keep_one_kind(
        kept, [&](Row row) { return row.level == level ? row.transport : ""; }, options, warnings);
    std::map<std::string, std::string> group_of = group_files_by_speed(kept, level);
    keep_one_kind(
        kept,
        [&](Row row) {
          return row.level == level && !row.collective() ? group_of[row.source.file] : "";
        },
        options, warnings);
  }
  return kept;
}

}  // namespace collcast
