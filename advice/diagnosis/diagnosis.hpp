#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/tables/table.hpp"
#include "models/machine.hpp"
#include "models/measurement.hpp"

namespace collcast {

enum class Speed : std::uint8_t { ok, slow, fast };

template <>
struct Vocabulary<Speed> {
  static constexpr std::string_view what = "verdict";
  static constexpr auto spellings = std::to_array<Spelling<Speed>>(
      {{Speed::ok, "ok"}, {Speed::slow, "slow"}, {Speed::fast, "fast"}});
};

enum class Cause : std::uint8_t {
  unknown,
  poor_default,
  forced_algorithm,
  fallback,
  rule,
  protocol_threshold,
  tcp_or_oversubscribed,
  slow_rank,
  slow_link,
  few_nics,
  no_offload,
  slow_node,
  slow_uplink,
  no_gpudirect,
  gpu_buffers,
  built_without_mpi,
  rules_not_loaded,
};

template <>
struct Vocabulary<Cause> {
  using enum Cause;
  static constexpr std::string_view what = "cause";
  static constexpr auto spellings =
      std::to_array<Spelling<Cause>>({{unknown, "unknown"},
                                      {poor_default, "poor_default"},
                                      {forced_algorithm, "forced_algorithm"},
                                      {fallback, "fallback"},
                                      {rule, "rule"},
                                      {protocol_threshold, "protocol_threshold"},
                                      {tcp_or_oversubscribed, "tcp_or_oversubscribed"},
                                      {slow_rank, "slow_rank"},
                                      {slow_link, "slow_link"},
                                      {few_nics, "few_nics"},
                                      {no_offload, "no_offload"},
                                      {slow_node, "slow_node"},
                                      {slow_uplink, "slow_uplink"},
                                      {no_gpudirect, "no_gpudirect"},
                                      {gpu_buffers, "gpu_buffers"},
                                      {built_without_mpi, "built_without_mpi"},
                                      {rules_not_loaded, "rules_not_loaded"}});
};

/// Neighbouring sizes of one table that are slow for one reason, or a fault that the log states in
/// words. If no row shows that one, its `factor` is 1.
struct Fault {
  std::size_t worst_row = 0;
  Bytes first_bytes = 0;
  Bytes last_bytes = 0;
  double factor = 1;  ///< The worst row's time over the time to expect.
  std::string what;   ///< The call and its sizes, in words.
  std::string evidence;
  Cause kind = Cause::unknown;
  std::string cause;
  std::string remedy;              ///< Where the cause is unknown, the run that would tell.
  Environment environment;         ///< The variables that the remedy sets.
  std::vector<std::string> hosts;  ///< The nodes at fault, where the evidence names any.
};

struct Verdict {
  Speed speed = Speed::ok;
  std::optional<double> expected_us;     ///< Nothing if there is nothing to compare the row with.
  std::optional<std::size_t> fault;      ///< Of a slow row: its place in `Diagnosis::faults`.
  std::optional<double> busbw_gbytes;    ///< Of a collective on GPUs.
  std::optional<double> share_of_limit;  ///< Of the rate that the machine's links allow.
};

struct Diagnosis {
  std::vector<Verdict> verdicts;     ///< One for each row, in their order.
  std::vector<Fault> faults;         ///< The worst first.
  std::vector<std::string> summary;  ///< A few lines that can be pasted as a reply.
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
};

/// What is known besides the log. Each may be null, and none is kept.
struct DiagnosisOptions {
  const Machine* machine = nullptr;         ///< Its forecasts say what to expect.
  const MeasurementSet* against = nullptr;  ///< Another run; it alone judges the rows that it has.
  const SelectionTable* rules = nullptr;    ///< What the library had loaded.
  const Machine* typical = nullptr;  ///< Without `machine`, it picks the algorithm of a remedy.
  bool expects_offload = false;      ///< The default should run in `machine`'s switches.
  Premises assumed;                  ///< Of the programs that will run under a remedy.
};

/// At most so many different calls are compared with a machine.
constexpr std::size_t max_forecast_calls = 50'000;

/// Judges each row. With a machine, throws if the ranks of a collective are unknown.
Diagnosis diagnose(const MeasurementSet& set, const DiagnosisOptions& options = {});

/// Warnings of the worst faults that `rows` show by themselves, for one who is about to fit them.
std::vector<std::string> fault_warnings(const std::vector<Measurement>& rows);

}  // namespace collcast
