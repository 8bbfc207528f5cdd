#pragma once

#include <span>

#include "probes/logs/import.hpp"

namespace collcast {

/// Another tool's output while it is being read.
class Log {
 public:
  Log(std::string_view content, std::string source, const ImportOptions& import_options);

  [[nodiscard]] SourceLine place(std::size_t line) const { return {source_, line + 1}; }

  /// Keeps a timing found on `line`, unless it measures nothing. Throws if it is impossible.
  void add(Measurement row, std::size_t line);
  /// Notes something left out. Each cause is reported once, with its first line and its count.
  void leave_out(std::size_t line, const std::string& cause);
  void assume(const std::string& assumption);
  MeasurementSet take_result();

  /// The words of `line` if it is a row of a table with at least `columns` columns. A row that the
  /// job cut short is noted and gives nothing, as does any line that does not start with a number.
  std::vector<std::string_view> row_at(std::size_t line, std::size_t columns,
                                       std::string_view separators = " \t");
  [[nodiscard]] double number(std::string_view word, std::size_t line) const;
  [[nodiscard]] Bytes size(std::string_view word, std::size_t line) const;

  std::string_view text;
  /// Without the prefixes that launchers add, and trimmed.
  std::vector<std::string_view> lines;
  const ImportOptions& options;
  bool only_counts = false;  ///< Timings are checked against the limit, but not kept.

 private:
  struct Omission {
    std::string cause;
    std::size_t first_line;
    std::size_t count;
  };

  std::string source_;
  MeasurementSet result_;
  std::size_t timings_ = 0;
  std::vector<Omission> omissions_;
};

std::string too_many_timings();

/// The position of the first of `names` that `header` has, compared as `name_key` does.
std::optional<std::size_t> find_column(std::span<const std::string_view> header,
                                       std::initializer_list<std::string_view> names);

/// Converts the size of a whole buffer to one rank's block; false if that is less than an element.
bool divide_among_ranks(Measurement& row, Rank ranks);

// Each returns whether it recognised its format.
bool read_osu(Log& log);
bool read_imb(Log& log);
bool read_nccl(Log& log);
bool read_netgauge(Log& log);
bool read_netpipe(Log& log);
bool read_simgrid(Log& log);
bool read_tidy_csv(Log& log);

}  // namespace collcast
