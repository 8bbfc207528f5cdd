#include "probes/logs/log.hpp"

#include <fmt/core.h>

#include <cmath>
#include <regex>

#include "models/files/json.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

/// As added by `mpirun --tag-output` and `--timestamp-output`, `srun --label` and `mpiexec
/// -prepend-rank`.
std::string_view without_rank_prefix(std::string_view line) {
  constexpr std::size_t longest_prefix = 80;
  line = trim(line);
  const std::string_view start = line.substr(0, longest_prefix);
  if (const std::size_t tag = start.find("<stdout>:"); tag != std::string_view::npos)
    return trim(line.substr(tag + 9));
  if (start.find_first_of(":]") == std::string_view::npos) return line;
  static const std::regex label(R"((\[\d+(,\d+)?\]|\d+:)(\s|$))");
  std::cmatch found;
  const bool has_label = std::regex_search(start.data(), start.data() + start.size(), found, label,
                                           std::regex_constants::match_continuous);
  return has_label ? trim(line.substr(found.length())) : line;
}

std::size_t decimals_at_end(std::string_view line) {
  const std::size_t mark = line.find_last_not_of("0123456789");
  return mark != std::string_view::npos && line[mark] == '.' ? line.size() - mark : 0;
}

}  // namespace

Log::Log(std::string_view content, std::string source, const ImportOptions& import_options)
    : text(content), lines(lines_of(content)), options(import_options), source_(std::move(source)) {
  std::ranges::transform(lines, lines.begin(), without_rank_prefix);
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
  row.source = place(line);
  result_.measurements.push_back(std::move(row));
}

void Log::leave_out(std::size_t line, const std::string& cause) {
  constexpr std::size_t most_causes = 100;
  const auto known = std::ranges::find(omissions_, cause, &Omission::cause);
  if (known != omissions_.end()) {
    ++known->count;
  } else if (omissions_.size() < most_causes) {
    omissions_.push_back({cause, line, 1});
  }
}

void Log::assume(const std::string& assumption) {
  add_once(result_.assumed, source_ + ": " + assumption);
}

MeasurementSet Log::take_result() {
  for (const Omission& omission : omissions_) {
    const std::string others =
        omission.count > 1 ? fmt::format(", with {} more like it", omission.count - 1) : "";
    result_.warnings.push_back(fmt::format("{}: left out{}: {}", place(omission.first_line).text(),
                                           others, printable(omission.cause)));
  }
  return std::move(result_);
}

std::vector<std::string_view> Log::row_at(std::size_t line, std::size_t columns,
                                          std::string_view separators) {
  if (lines[line].empty() || std::isdigit(static_cast<unsigned char>(lines[line][0])) == 0)
    return {};
  std::vector<std::string_view> words = words_of(lines[line], separators);
  if (!to_number(words[0])) return {};
  // Without its line end, the last number is whole only if it has as many decimals as the one
  // above.
  const bool ends_abruptly = line + 1 == lines.size() && line > 0 && !text.ends_with('\n') &&
                             !text.ends_with('\r') && words.size() == columns &&
                             decimals_at_end(lines[line]) < decimals_at_end(lines[line - 1]);
  if (words.size() >= columns && !ends_abruptly) return words;
  leave_out(line, "the row is cut short");
  return {};
}

double Log::number(std::string_view word, std::size_t line) const {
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
