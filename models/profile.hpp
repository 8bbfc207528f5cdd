#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "models/vocabulary.hpp"

namespace collcast {

/// Of a CSV file, with those of unmodelled calls.
constexpr std::size_t max_profile_rows = 100000;

/// An application's calls of one collective at one size. It has `calls`, `time_s` or both, as means
/// per rank.
struct ProfileEntry {
  Collective collective = Collective::allreduce;
  Bytes bytes = 0;
  Rank ranks = 2;
  Rank ranks_per_node = 1;
  std::optional<double> calls;
  std::optional<double> time_s;
  std::optional<double> wait_s;  ///< The part of `time_s` before the last rank arrived.
  std::optional<double> span_s;  ///< From the last rank's arrival to the last one's departure.
  std::string datatype;          ///< As the profile spells it; it may be one that has no model.
  std::optional<Op> op;
  Placement placement = Placement::block;
  /// Like communicators on the same nodes that make the call at once. Nothing if it is not said.
  std::optional<Rank> groups;

  /// The seconds that these calls take once every rank has come: the slowest rank's, where that is
  /// known. What was not measured follows from one call taking `call_us`.
  [[nodiscard]] double network_s(double call_us) const;
};

/// An MPI function that has no model, or whose sizes are unknown. Amounts are means per rank.
struct UnmodelledCall {
  std::string name;
  std::optional<double> calls;
  std::optional<double> time_s;
  bool commutes = true;  ///< False if it was seen with an operation that does not.
};

/// The row of all the collectives between two groups.
constexpr const char* between_groups_row = "MPI_Intercommunicator_collectives";

constexpr std::size_t max_profile_entries = 2000;

struct Profile {
  std::string source;
  std::optional<double> total_s;  ///< Of the whole run.
  std::vector<ProfileEntry> entries;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;
  std::vector<UnmodelledCall> unmodelled;
  std::string library;  ///< With `host`, where it was taken; empty if unknown.
  std::string host;
  /// Whether some of the run, or of its ranks, is missing. Only our own profiler says.
  std::optional<bool> is_partial;
  /// Those in some call of which the ranks' datatypes or counts differed, or could not be compared.
  std::set<Collective> mixed_datatypes;
  struct Job {
    Rank ranks = 0;
    Rank ranks_per_node = 1;
  };
  std::optional<Job> job;  ///< Where the entries do not show it.

  /// What held on every rank, of every call that a rule for `collective` can reach. What the
  /// profile does not state is taken not to hold.
  [[nodiscard]] Premises premises_seen(Collective collective) const;
  /// Throws if there are more than `max_profile_entries`, each of which needs forecasts.
  void require_within_limit() const;
};

/// The profile as `read_profile` reads it. Unmodelled calls are given the whole job's layout.
std::string profile_to_csv(const Profile& profile, Rank job_ranks, Rank ranks_per_node);

}  // namespace collcast
