#pragma once

#include <functional>

#include "probes/logs/launch_line.hpp"
#include "probes/logs/log.hpp"
#include "probes/logs/rank_list.hpp"

namespace collcast {

/// What a log says of the job that printed a table.
struct Job {
  JobLayout layout;
  std::string program;
  std::string library;
  std::string transport;
  Settings settings;
  std::string hosts;
};

/// Follows the lines between tables: launch lines, variables and the library's banner.
class JobReader {
 public:
  using ProgramTest = std::function<bool(std::string_view program)>;

  explicit JobReader(Log& log) : log_(&log) {}

  void read(std::size_t line);
  /// Whether a job has been launched since the last `take`.
  [[nodiscard]] bool has_new_job() const { return !launches_.empty() || !ranks_.empty(); }
  /// The job of the table whose title is on `line`. A launch line serves one job, and only if it
  /// names a program that passes `is_program`, or stands right above the title.
  Job take(std::size_t line, const ProgramTest& is_program);

 private:
  struct Launch {
    LaunchLine command;
    std::size_t first_line = 0;
    std::size_t last_line = 0;
  };

  void read_command(std::size_t line);
  void read_library(std::size_t line);
  [[nodiscard]] bool is_right_above(const Launch& launch, std::size_t line) const;

  Log* log_;
  std::vector<Launch> launches_;
  std::size_t next_line_ = 0;  ///< Those before it continue a command that was read.
  JobLayout allocation_;
  Settings exported_;
  Settings reported_;  ///< By the library itself, as this job started.
  std::string library_;
  std::string provider_;
  RankList ranks_;
};

/// Adds what `job` says to the pattern of a table's rows. Rank 0 sends to `partner`, unless the
/// rows are a collective's or those of pairs, whose partners are half the job apart.
void describe_job(Measurement& row, const Job& job, Log& log, std::size_t line,
                  std::optional<Rank> partner = std::nullopt);

/// As `Measurement::settings` has them.
std::string settings_text(const Settings& settings);

}  // namespace collcast
