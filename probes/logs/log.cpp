#include "probes/logs/log.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "models/files/json.hpp"
#include "models/files/text_file.hpp"
#include "probes/logs/line_prefix.hpp"

namespace collcast {

Log::Log(std::string_view content, std::string source, const ImportOptions& import_options)
    : text(content), options(import_options), source_(std::move(source)) {
  const auto line_ends = std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
  if (static_cast<std::size_t>(line_ends) > max_log_lines) {
    throw InputError({source_},
                     fmt::format("there are more lines than the limit of {}", max_log_lines));
  }
  lines = lines_of(text);
  for (std::string_view& line : lines) line = line.substr(0, longest_log_line);
  strip_line_prefixes(lines);
}

bool Log::mentions(std::initializer_list<std::string_view> parts) const {
  const auto fold = [](char letter) { return static_cast<char>(letter | ' '); };
  const auto same = [&](char first, char second) { return fold(first) == fold(second); };
  return std::ranges::any_of(parts, [&](std::string_view part) {
    const std::boyer_moore_horspool_searcher searcher(part.begin(), part.end(), fold, same);
    return std::search(text.begin(), text.end(), searcher) != text.end();
  });
}

void Log::add(Measurement row, std::size_t line) {
  if (row.bytes == 0 && row.collective() && !row.is(Collective::barrier)) {
    leave_out(line, "an empty collective returns at once, so it measures nothing");
    return;
  }
  if (!(row.time_us >= 0 && row.time_us < longest_time_us)) {
    throw InputError(
        place(line),
        fmt::format("the time {} µs is negative, not a number or impossibly long", row.time_us));
  }
  if (row.time_us < shortest_time_us) {
    leave_out(line, "a time of 0 is below the tool's resolution");
    return;
  }
  if (++timings_ > max_measurements) throw InputError(place(line), too_many_timings());
  if (only_counts) return;
  // One wild sample must not make a file that cannot be read again.
  if (row.spread) row.spread = std::min(*row.spread, Field::largest_number);
  if (const std::optional<RankTimes>& times = row.rank_times;
      times && !(0 <= times->min_us && times->min_us <= times->mean_us &&
                 times->mean_us <= times->max_us && times->max_us < longest_time_us))
    row.rank_times.reset();
  row.source = place(line);
  if (visit) return visit(std::move(row));
  result_.measurements.push_back(std::move(row));
}

void Log::add_whole_buffer(Measurement row, std::string_view tool, std::size_t line) {
  const std::optional<Rank> ranks = row.ranks ? row.ranks : options.ranks;
  if (!ranks) {
    throw InputError(
        place(line),
        fmt::format("{} gives the size of a whole Reduce_scatter; give the rank count with --ranks",
                    tool));
  }
  if (row.bytes > 0 && !divide_among_ranks(row, *ranks))
    return leave_out(line, "there is less than one element for each rank");
  add(std::move(row), line);
}

void Log::note(std::size_t line, const std::string& cause, bool is_left_out) {
  constexpr std::size_t most_causes = 100;
  constexpr std::size_t longest_cause = 300;
  const std::string shown =
      omissions_.size() < most_causes ? cause.substr(0, longest_cause) : "for further causes";
  auto known = std::ranges::find(omissions_, cause, &Omission::cause);
  if (known == omissions_.end()) known = std::ranges::find(omissions_, shown, &Omission::cause);
  if (known == omissions_.end()) {
    omissions_.push_back({shown, line, 1, is_left_out});
    return;
  }
  constexpr std::size_t most_lines_named = 10;
  if (++known->count <= most_lines_named) known->other_lines.push_back(std::to_string(line + 1));
}

void Log::leave_out(std::size_t line, const std::string& cause) { note(line, cause, true); }

void Log::warn(std::size_t line, const std::string& cause) { note(line, cause, false); }

void Log::assume(const std::string& assumption) {
  constexpr std::size_t most_assumptions = 100;
  if (result_.assumed.size() < most_assumptions)
    add_once(result_.assumed, source_ + ": " + assumption);
}

MeasurementSet Log::take_result() {
  for (const Omission& omission : omissions_) {
    const std::string others =
        omission.count == 1
            ? ""
            : fmt::format("with {} more like it (line{} {}{})", omission.count - 1,
                          omission.count > 2 ? "s" : "", join(omission.other_lines, ", "),
                          omission.other_lines.size() + 1 < omission.count ? " and so on" : "");
    const std::string where = place(omission.first_line).text();
    const std::string separator = others.empty() ? "" : ", ";
    result_.warnings.push_back(
        omission.is_left_out
            ? fmt::format("{}: left out{}{}: {}", where, separator, others,
                          printable(omission.cause))
            : fmt::format("{}: {}{}{}", where, printable(omission.cause), separator, others));
  }
  return std::move(result_);
}

double Log::number(std::string_view word, std::size_t line) const {
  if (const std::optional<double> value = to_number(word)) return *value;
  std::string plain(word);
  // Tools print a decimal comma under some locales, and never group thousands.
  std::ranges::replace(plain, ',', '.');
  if (const std::optional<double> value = to_number(plain)) return *value;
  throw InputError(place(line),
                   fmt::format("\"{}\" is not a number", printable(word.substr(0, 40))));
}

Bytes Log::size(std::string_view word, std::size_t line) const {
  const double value = number(word, line);
  if (!(value >= 0 && value <= static_cast<double>(max_bytes)) || value != std::floor(value)) {
    throw InputError(place(line), fmt::format("{} is not a whole number from 0 to the limit of {}",
                                              value, max_bytes));
  }
  return static_cast<Bytes>(value);
}

std::string too_many_timings() {
  return fmt::format("there are more timings than the limit of {}", max_measurements);
}

std::optional<std::size_t> find_column(std::span<const std::string_view> header,
                                       std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(header, name_key(name), name_key);
    if (found != header.end()) return static_cast<std::size_t>(found - header.begin());
  }
  return std::nullopt;
}

bool divide_among_ranks(Measurement& row, Rank ranks) {
  const Bytes width = width_of(row.datatype.value_or(Datatype::int8));
  row.bytes = row.bytes / width / ranks * width;
  return row.bytes > 0;
}

}  // namespace collcast
