#pragma once

#include <functional>
#include <string>
#include <vector>

#include "models/measurement.hpp"
#include "models/profile.hpp"

namespace collcast {

/// Facts to use wherever a file does not state them.
struct ImportOptions {
  std::optional<Collective> collective;
  std::string algorithm;
  std::optional<Rank> ranks;
  std::optional<Rank> ranks_per_node;
  std::optional<Placement> placement;
  std::string level;
  std::optional<Datatype> datatype;
  std::optional<Op> op;
  std::optional<Statistic> statistic;  ///< Also picks the column where a log has both.
  std::optional<Bytes> segment_bytes;
  std::optional<int> fanout;
  std::optional<Rank> root;
  std::string library;
  /// Also what can only be compared or explained: benchmarks that have no model, and debug lines
  /// with no timings.
  bool keeps_all = false;
};

constexpr std::size_t max_measurements = 1'000'000;
/// The complaint about more than that.
std::string too_many_timings();

/// Reads our own format, a tidy CSV or another tool's log, told apart by their content.
MeasurementSet import_text(std::string_view text, const std::string& source,
                           const ImportOptions& options = {});

using RowVisitor = std::function<void(Measurement)>;

/// As `import_text`, but gives each row to `visit` and keeps none.
MeasurementSet import_rows(std::string_view text, const std::string& source,
                           const ImportOptions& options, const RowVisitor& visit);

MeasurementSet import_files(const std::vector<std::string>& paths,
                            const ImportOptions& options = {});

/// Adds the rows and notes of `more`. Provenance that is already there stays.
void merge_into(MeasurementSet& set, MeasurementSet more);

/// Reads a profile in CSV or JSON, a report of mpiP, IPM or DeepSpeed, or the calls in NCCL's debug
/// lines, told apart by their content. `job` gives the ranks where they do not.
Profile read_profile(std::string_view text, const std::string& source,
                     const ImportOptions& job = {});

}  // namespace collcast
