#pragma once

#include <span>

#include "probes/logs/import.hpp"

namespace collcast {

constexpr std::size_t max_log_lines = 4'000'000;
/// Only so much of a line of a benchmark's log is looked at.
constexpr std::size_t longest_log_line = 64 * kibibyte;

/// Another tool's output while it is being read.
class Log {
 public:
  Log(std::string_view content, std::string source, const ImportOptions& import_options);

  [[nodiscard]] SourceLine place(std::size_t line) const { return {source_, line + 1}; }

  /// Keeps a timing found on `line`, unless it measures nothing. Throws if it is impossible.
  void add(Measurement row, std::size_t line);
  /// As `add`, for a Reduce_scatter that `tool` sizes by the whole buffer.
  void add_whole_buffer(Measurement row, std::string_view tool, std::size_t line);
  void add_untimed(Measurement job) { result_.untimed_jobs.push_back(std::move(job)); }
  /// Notes something left out. Each cause is reported once, with its first line and its count.
  void leave_out(std::size_t line, const std::string& cause);
  /// As `leave_out`, for something that is kept.
  void warn(std::size_t line, const std::string& cause);
  void assume(const std::string& assumption);
  MeasurementSet take_result();

  /// Whether the text has any of `parts`, which are in lower case, in either case.
  [[nodiscard]] bool mentions(std::initializer_list<std::string_view> parts) const;

  [[nodiscard]] double number(std::string_view word, std::size_t line) const;
  [[nodiscard]] Bytes size(std::string_view word, std::size_t line) const;

  std::string_view text;
  /// Without the prefixes that launchers and CI systems add, and trimmed.
  std::vector<std::string_view> lines;
  const ImportOptions& options;
  bool only_counts = false;  ///< Timings are checked against the limit, but not kept.
  RowVisitor visit;          ///< If set, it is given each timing in place of the result.

 private:
  struct Omission {
    std::string cause;
    std::size_t first_line;
    std::size_t count;
    bool is_left_out;
    std::vector<std::string> other_lines;
  };

  void note(std::size_t line, const std::string& cause, bool is_left_out);

  std::string source_;
  MeasurementSet result_;
  std::size_t timings_ = 0;
  std::vector<Omission> omissions_;
};

/// The position of the first of `names` that `header` has, compared as `name_key` does.
std::optional<std::size_t> find_column(std::span<const std::string_view> header,
                                       std::initializer_list<std::string_view> names);

/// Converts the size of a whole buffer to one rank's block; false if that is less than an element.
bool divide_among_ranks(Measurement& row, Rank ranks);

// Each returns whether it recognised its format.
bool read_osu(Log& log);
bool read_imb(Log& log);
bool read_nccl(Log& log);
bool read_nccl_json(Log& log);
bool read_nccl_debug_alone(Log& log);
bool read_perftest(Log& log);
bool read_netgauge(Log& log);
bool read_netpipe(Log& log);
bool read_simgrid(Log& log);
bool read_tidy_csv(Log& log);

}  // namespace collcast
