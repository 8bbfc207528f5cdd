#pragma once

#include <deque>

#include "probes/logs/log.hpp"

namespace collcast {

/// One line of an nccl-tests table. Times and rates are those out of place.
struct NcclRow {
  std::size_t line = 0;
  Bytes whole_bytes = 0;
  Bytes bytes = 0;  ///< One rank's vector or block.
  double time_us = 0;
  /// Bounds on `busbw` over `algbw`, which depends on the ranks alone.
  float least_bus_ratio = 0;
  float most_bus_ratio = 0;
  Datatype datatype = Datatype::int8;
  std::optional<Op> op;
  bool has_root = false;
  bool has_errors = false;
  bool skips_check_in_place = false;
};

/// Gathers the rows of one table. NCCL's own lines cut them in two, and some cells may be blank.
class NcclTable {
 public:
  NcclTable(Log& log, const std::vector<std::string_view>& header);

  /// Whether the line held a row or a part of one. `hosts` start the lines that NCCL prints.
  bool read(std::size_t line, std::span<const std::string_view> hosts);
  std::deque<NcclRow> take_rows();
  [[nodiscard]] bool is_empty() const { return rows_.empty() && !begun_; }

  /// Older versions give the largest deviation, which is seldom 0, in place of a count.
  [[nodiscard]] bool counts_errors() const { return counts_errors_; }

 private:
  void end_row();

  Log* log_;
  bool has_root_column_;
  bool counts_errors_;
  std::size_t columns_in_half_;  ///< Out of place, from the time on.
  std::deque<NcclRow> rows_;
  std::optional<NcclRow> begun_;
  std::vector<std::string_view> numbers_;
};

}  // namespace collcast
