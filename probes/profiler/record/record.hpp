#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "models/checksum.hpp"
#include "probes/profiler/record/tally.hpp"

// What a rank leaves for `collcast profile`. The profiler sends no messages: each rank writes its
// own part of one file, again and again as the job runs, and the command merges the parts.
namespace collcast::profiler {

struct RankFacts {
  Rank rank = 0;
  Rank job_ranks = 0;
  std::array<char, 256> host{};
  std::array<char, 128> library{};
  std::uint64_t clock = 0;   ///< Equal for ranks whose times come from one and the same clock.
  double wall_offset_s = 0;  ///< The time of day, less that clock's.
  double written_s = 0;      ///< The time of day at which this was written.
  double total_s = 0;
  std::uint32_t stamps = 0;
  bool has_finished = false;
};

/// The ranks of a communicator, and of every other that has the same in the same order.
struct MemberRow {
  std::uint64_t members = 0;
  Rank rank = 0;  ///< This one's, among them.
  Rank size = 0;
  /// By collective, a checksum of every call's counts and datatypes, to compare between the ranks.
  std::array<std::uint64_t, all_collectives.size() + 1> datatypes{};
};

struct TallyRow {
  CallKind kind;
  Amounts amounts;
};

/// The calls of one MPI function that has no model.
struct CounterRow {
  std::array<char, 48> name{};
  Amounts amounts;
  bool commutes = true;
};

/// All of a rank's sums so far.
struct Snapshot {
  RankFacts facts;
  std::vector<MemberRow> groups;
  std::vector<TallyRow> rows;
  std::vector<CounterRow> counters;
  /// Collectives whose datatypes this rank alone knows to differ, or could not keep a checksum of.
  std::vector<Collective> mixed;
};

/// When this rank entered and left one call.
struct Stamp {
  std::uint64_t call = 0;  ///< The same on each rank of the call.
  Bytes bytes = 0;
  double entered_s = 0;
  float time_s = 0;
  float weight = 1;         ///< The calls that it stands for.
  std::uint16_t group = 0;  ///< Its place in `Snapshot::groups`.
  Collective collective = Collective::barrier;
};

constexpr std::size_t most_groups = 2000;
constexpr std::size_t most_stamps = 80'000;

/// One rank's part of the file: two snapshots, written in turn so that a kill spoils at most one,
/// and then the stamps. What is not written takes no room on the disk.
class RecordPart {
 public:
  RecordPart(int file, Rank rank);

  /// The parts that a file of this length can have.
  static Rank parts_in(std::int64_t file_bytes);

  /// Appends the stamps, and then writes the snapshot with their number. If that fails, the
  /// one before stays.
  void write(Snapshot snapshot, std::span<const Stamp> new_stamps);

  /// The later of the snapshots that are whole; nothing if the rank wrote none.
  [[nodiscard]] std::optional<Snapshot> read_snapshot() const;
  [[nodiscard]] std::vector<Stamp> read_stamps(const RankFacts& facts) const;

 private:
  [[nodiscard]] std::optional<Snapshot> read_copy(int copy) const;

  int file_;
  std::int64_t start_;
  std::uint32_t stamps_ = 0;
  int next_copy_ = 0;
};

}  // namespace collcast::profiler
