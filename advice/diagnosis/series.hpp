#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fit/messages/piecewise.hpp"
#include "models/measurement.hpp"

namespace collcast::diagnosis {

/// What a time was compared with.
enum class Ground : std::uint8_t {
  other_sizes,
  other_ranks,
  other_runs,  ///< Of the same call, in the same files.
  other_collectives,
  other_algorithm,
  rank_times,
  physics,
  reference,  ///< A machine's forecast, or another run.
};

/// Why a time is too long.
struct Objection {
  Ground ground = Ground::other_sizes;
  double expected_us = 0;
  std::string evidence;
  const Measurement* faster = nullptr;  ///< A row of the algorithm that took `expected_us`.
};

/// The rows of one size in a series.
struct Sample {
  Bytes bytes = 0;
  double time_us = 0;  ///< Their median.
  double spread = 0;   ///< Interquartile range over the median; 0 if unknown.
  std::vector<const Measurement*> rows;

  std::optional<double> expected_us;
  std::optional<double> reference_us;    ///< A machine's forecast, or another run's time.
  const Measurement* earlier = nullptr;  ///< That other run's row.
  bool is_settled = false;               ///< Another run has judged it.
  bool is_fast = false;
  std::optional<Objection> objection;

  [[nodiscard]] const Measurement& row() const { return *rows.front(); }
  /// Its own time, unless there is an objection to that.
  [[nodiscard]] double usual_us() const { return objection ? objection->expected_us : time_us; }
  [[nodiscard]] double excess_us() const { return time_us - usual_us(); }
  /// Whether it takes over `factor` times as long, and by more than its own noise.
  [[nodiscard]] bool exceeds(double other_us, double factor) const;
  /// Keeps the first objection, and none once it is settled.
  void object(Objection reason);
};

/// One table of a log: a call at ascending sizes.
struct Series {
  std::vector<Sample> samples;
  bool is_forced = false;    ///< The user chose the algorithm.
  bool is_in_sweep = false;  ///< One of many algorithms that were tried, the poor ones on purpose.
  std::vector<std::string> suspects;  ///< Its nodes that are in slow runs only, and in the most.

  [[nodiscard]] const Measurement& row() const { return samples.front().row(); }
};

std::vector<Series> series_of(const std::vector<Measurement>& rows);

/// The rows as one size of a series.
Sample merged_sample(std::vector<const Measurement*> rows);

/// A collective, or messages between ranks. Other rows time a core's own work.
bool is_communication(const Measurement& row);
/// No rank can finish before all have taken part, so all take about as long.
bool ends_together(const Measurement& row);
/// A mean over ranks of which some return at once, until their messages need a handshake.
bool hides_waiting(const Measurement& row);
/// Nothing if the log does not say.
std::optional<bool> is_within_node(const Measurement& row);
/// The fewest messages, one after another, that the call can take.
double fewest_steps(const Measurement& row);

/// The first `NAME=VALUE` of the row whose name has any of `parts`; else empty.
std::string setting_about(const Measurement& row, std::initializer_list<const char*> parts);
/// That which moves a protocol's threshold.
std::string threshold_setting(const Measurement& row);

/// A straight line between the ascending `points` on either side; nothing outside them.
std::optional<double> time_between(const std::vector<Point>& points, Bytes bytes);

/// The first few, for a sentence.
std::string list_of_hosts(const std::vector<std::string>& hosts);

/// In the unit of the logs, so that a reader can find the figure there.
std::string in_us(double time_us);

/// Up to here a message's time is nearly all latency, on any network.
constexpr Bytes short_message_bytes = 256;

}  // namespace collcast::diagnosis
