#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "models/vocabulary.hpp"

namespace collcast {

/// What can be timed besides a collective or a ping-pong.
enum class Probe : std::uint8_t {
  send_overhead,     ///< Time in a blocking send whose receive is posted.
  receive_overhead,  ///< Time in a receive whose send has begun.
  gap,               ///< Interval between the messages of a burst.
  exchange,          ///< Both directions at once.
  swap,              ///< The same when one rank is late, from when it begins.
  pairs,             ///< One way, while `ranks` / 2 pairs send at once.
  eager_limit,       ///< `bytes` is the largest send that completes before its receive is posted.
  local_reduce,
  local_copy,
  sparse_stream,    ///< A product that streams `bytes`, on each of `ranks` cores.
  scattered_read,   ///< For each non-zero, where columns are random and x has `bytes`.
  uneven_row,       ///< As `sparse_stream`, with rows of random length.
  thread_sync,      ///< A fork and join of `ranks` threads.
  spmv,             ///< A whole distributed product; `algorithm` names the candidate.
  first_touch,      ///< Allocating a buffer of `bytes` and first touching it.
  two_way_gap,      ///< As `gap`, while both ranks send.
  streams,          ///< As `gap`, for each of `ranks` / 2 pairs that send at once.
  ring_shift,       ///< Each of `ranks` sends to the next while it receives from the one before.
  call_overhead,    ///< What a lone message after a barrier takes beyond one of a ping-pong.
  survey,           ///< A long message between two `hosts`, while `groups` such pairs send.
  other_benchmark,  ///< One that has no model, and that `algorithm` names. It is only compared.
  fresh_pingpong,   ///< What one way takes more if each rank sends on what it has just received.
  fresh_exchange,   ///< The same for an exchange.
};

template <>
struct Vocabulary<Probe> {
  using enum Probe;
  static constexpr std::string_view what = "kind";
  static constexpr auto spellings =
      std::to_array<Spelling<Probe>>({{send_overhead, "send_overhead"},
                                      {receive_overhead, "receive_overhead"},
                                      {gap, "gap"},
                                      {exchange, "exchange"},
                                      {swap, "swap"},
                                      {pairs, "pairs"},
                                      {eager_limit, "eager_limit"},
                                      {local_reduce, "local_reduce"},
                                      {local_copy, "local_copy"},
                                      {sparse_stream, "sparse_stream"},
                                      {scattered_read, "scattered_read"},
                                      {uneven_row, "uneven_row"},
                                      {thread_sync, "thread_sync"},
                                      {spmv, "spmv"},
                                      {first_touch, "first_touch"},
                                      {two_way_gap, "two_way_gap"},
                                      {streams, "streams"},
                                      {ring_shift, "ring_shift"},
                                      {call_overhead, "call_overhead"},
                                      {survey, "survey"},
                                      {other_benchmark, "other_benchmark"},
                                      {fresh_pingpong, "fresh_pingpong"},
                                      {fresh_exchange, "fresh_exchange"}});
};

using Kind = std::variant<Collective, Probe>;

inline std::string kind_name(const Kind& kind) {
  return std::visit([](auto value) { return name_of(value); }, kind);
}

inline Kind parse_kind(std::string_view name) {
  if (const auto probe = find_named<Probe>(name)) return *probe;
  return parse_named<Collective>(name);
}

// Nothing real lies outside these, and a fit's relative errors would overflow.
constexpr double shortest_time_us = 1e-6;
constexpr double longest_time_us = 1e12;

/// How the ranks of one call differ.
struct RankTimes {
  double min_us = 0;
  double mean_us = 0;
  double max_us = 0;
};

constexpr std::size_t most_hosts_kept = 64;

/// One timing. Empty strings and optionals are facts that its source did not record.
struct Measurement {
  Kind kind = Collective::pingpong;
  Bytes bytes = 0;
  double time_us = 0;  ///< A ping-pong's is one way.
  Statistic statistic = Statistic::max;
  std::optional<double> spread;  ///< Interquartile range of the samples over their median.
  std::optional<int> samples;

  std::string level;
  std::optional<Rank> ranks;
  std::optional<Rank> ranks_per_node;
  Placement placement = Placement::block;

  std::string algorithm;
  std::optional<Bytes> segment_bytes;
  std::optional<int> fanout;
  Rank root = 0;
  std::optional<Datatype> datatype;
  Op op = Op::sum;

  std::string library;
  std::string transport;
  bool gpu_buffers = false;
  bool nonblocking = false;
  SourceLine source;

  std::string protocol;  ///< NCCL's `ll`, `ll128` or `simple`.
  std::optional<int> channels;
  std::optional<int> nics;  ///< That one node used.
  std::string gpu;          ///< Its name.
  int groups = 1;           ///< So many such calls ran at once, each on its own `ranks`.
  std::optional<RankTimes> rank_times;
  bool wrong_results = false;  ///< The benchmark's own check of the data failed.
  /// The library's variables that the log shows, as `NAME=VALUE` with spaces between.
  std::string settings;
  std::string
      hosts;  ///< The nodes that it ran on, with commas between. Empty above `most_hosts_kept`.
  bool lacks_gpudirect = false;   ///< NCCL said that the NICs cannot reach the GPUs' memory.
  bool is_one_of_copies = false;  ///< Each process of the launch ran a job of its own.

  /// The kind, or the benchmark's own name if it has no model.
  [[nodiscard]] std::string call_name() const {
    return is(Probe::other_benchmark) ? algorithm : kind_name(kind);
  }

  [[nodiscard]] bool is(Kind other) const { return kind == other; }

  /// Work within a node that has no level.
  [[nodiscard]] bool is_local() const {
    return is(Probe::local_copy) || is(Probe::local_reduce) || is(Probe::first_touch) ||
           is(Probe::call_overhead);
  }

  /// The collective, unless this is a point-to-point or local timing.
  [[nodiscard]] std::optional<Collective> collective() const {
    const Collective* const value = std::get_if<Collective>(&kind);
    if (value == nullptr || *value == Collective::pingpong) return std::nullopt;
    return *value;
  }
};

inline void sort_measurements(std::vector<Measurement>& measurements) {
  std::ranges::stable_sort(measurements, {}, [](const Measurement& row) {
    return std::tie(row.kind, row.level, row.ranks, row.algorithm, row.datatype, row.op, row.bytes);
  });
}

struct MeasurementSet {
  std::vector<Measurement> measurements;
  std::map<std::string, std::string> provenance;  ///< Host, date, placement and the like.
  std::optional<int> sockets_per_node;
  std::optional<int> cores_per_socket;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
  /// What debug lines say of jobs that timed nothing. Only `ImportOptions::keeps_all` asks for
  /// them.
  std::vector<Measurement> untimed_jobs;
};

constexpr const char* measurements_format = "collcast-measurements";
/// The newest. A file is written as the oldest version that has all its kinds and fields.
constexpr int measurements_version = 4;

}  // namespace collcast
