#include "probes/logs/nccl_table.hpp"

#include <cctype>
#include <cmath>
#include <utility>

#include "models/files/text_file.hpp"
#include "probes/logs/nccl_debug.hpp"
#include "probes/logs/rows.hpp"

namespace collcast {
namespace {

bool is_whole_number(std::string_view word) {
  return word.find_first_not_of("0123456789") == std::string_view::npos;
}

bool starts_with_letter(std::string_view word) {
  return std::isalpha(static_cast<unsigned char>(word[0])) != 0;
}

/// Half of the last digit printed.
double rounding_of(std::string_view number) {
  return 0.5 * std::pow(10.0, -static_cast<double>(decimals_of(number)));
}

/// The part of `text` before a line of NCCL's, which starts `HOST:PID:THREAD`. A host's name may
/// start with a digit, so only knowing it shows where a number ends.
std::string_view before_debug_text(std::string_view text, std::span<const std::string_view> hosts) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return text;
  for (const std::string_view host : hosts) {
    if (colon > host.size() && text.substr(0, colon).ends_with(host))
      return text.substr(0, colon - host.size());
  }
  return text;
}

}  // namespace

NcclTable::NcclTable(Log& log, const std::vector<std::string_view>& header)
    : log_(&log),
      has_root_column_(find_column(header, {"root"}).has_value()),
      counts_errors_(find_column(header, {"#wrong"}).has_value()) {
  const auto first = std::ranges::find(header, "time");
  columns_in_half_ = static_cast<std::size_t>(
      (first == header.end() ? first : std::find(first + 1, header.end(), "time")) - first);
}

bool NcclTable::read(std::size_t line, std::span<const std::string_view> hosts) {
  const std::vector<std::string_view> words =
      words_of(before_debug_text(log_->lines[line], hosts), " \t|*");
  std::size_t type = 2;
  while (type < words.size() && !(is_whole_number(words[type - 1]) &&
                                  is_whole_number(words[type - 2]) && nccl_datatype(words[type])))
    ++type;
  std::span<const std::string_view> rest(words);
  if (type < words.size()) {
    end_row();
    const Datatype datatype = nccl_datatype(words[type]).value_or(Datatype::int8);
    begun_ = {.line = line,
              .whole_bytes = log_->size(words[type - 2], line),
              .bytes = std::min(max_bytes, log_->size(words[type - 1], line) * width_of(datatype)),
              .datatype = datatype};
    rest = rest.subspan(type + 1);
    if (!rest.empty() && starts_with_letter(rest[0])) {
      if (!rest[0].starts_with("none")) begun_->op = find_named<Op>(rest[0]).value_or(Op::sum);
      rest = rest.subspan(1);
    }
  }
  Cells cells = leading_cells(rest);
  if (cells.is_glued && cells.words.back() != "-1" && cells.words.back().size() > 1)
    cells.words.back() = "N/A";
  if (type >= words.size()) {
    constexpr std::size_t least_in_part = 3;
    const bool is_open = begun_ && numbers_.size() < 2 * columns_in_half_ &&
                         numbers_.size() % std::max<std::size_t>(1, columns_in_half_) <= 1;
    if (is_open && cells.words.size() >= least_in_part) {
      numbers_.insert(numbers_.end(), cells.words.begin(), cells.words.end());
      return true;
    }
    const bool starts_like_row = cells.words.size() > 1 && is_whole_number(cells.words[0]) &&
                                 is_whole_number(cells.words[1]) && !cells.is_glued;
    if (starts_like_row || cells.words.size() >= least_in_part)
      log_->leave_out(line, "the row is cut short, or its type is unknown");
    return false;
  }
  numbers_ = std::move(cells.words);
  return true;
}

void NcclTable::end_row() {
  if (!begun_) return;
  NcclRow row = *std::exchange(begun_, std::nullopt);
  const auto value = [&](std::size_t index) {
    return index >= numbers_.size() || numbers_[index] == "N/A"
               ? std::nan("")
               : log_->number(numbers_[index], row.line);
  };
  // `algbw` is the size over the time, or for the oldest Allgather down to half of that.
  const auto is_time = [&](std::size_t index) {
    const double rate = static_cast<double>(row.whole_bytes) / value(index) / 1e3;
    return index + 1 < numbers_.size() && value(index) > 0 &&
           value(index + 1) <= 1.1 * rate + rounding_of(numbers_[index + 1]) &&
           value(index + 1) >= 0.45 * rate - rounding_of(numbers_[index + 1]);
  };
  const bool root_is_blank = has_root_column_ && !numbers_.empty() && !is_time(1) &&
                             (is_time(0) || decimals_of(numbers_[0]) > 0);
  const std::size_t time = has_root_column_ && !root_is_blank ? 1 : 0;
  if (time + 1 >= numbers_.size() || numbers_[time] == "N/A")
    return log_->leave_out(row.line, "the row is cut short");
  if (!is_time(time) && row.whole_bytes > 0 && value(time) > 0)
    log_->warn(row.line, "a row's algbw is not its size over its time; were columns lost?");
  row.time_us = value(time);
  row.has_root = time == 1 && value(0) >= 0;
  row.most_bus_ratio = HUGE_VALF;
  if (time + 3 < numbers_.size()) {
    const double algbw_error = rounding_of(numbers_[time + 1]);
    const double busbw_error = rounding_of(numbers_[time + 2]);
    if (value(time + 1) > 2 * algbw_error && value(time + 2) < 10 * value(time + 1)) {
      row.least_bus_ratio =
          static_cast<float>((value(time + 2) - busbw_error) / (value(time + 1) + algbw_error));
      row.most_bus_ratio =
          static_cast<float>((value(time + 2) + busbw_error) / (value(time + 1) - algbw_error));
    }
  }
  const std::size_t in_place = time + 3 + columns_in_half_;
  row.has_errors = columns_in_half_ > 3 && (value(time + 3) > 0 || value(in_place) > 0);
  row.skips_check_in_place =
      in_place < numbers_.size() && numbers_[in_place] == "N/A" && value(time + 3) >= 0;
  if (rows_.size() == max_measurements) throw InputError(log_->place(row.line), too_many_timings());
  rows_.push_back(row);
}

std::deque<NcclRow> NcclTable::take_rows() {
  end_row();
  return std::move(rows_);
}

}  // namespace collcast
