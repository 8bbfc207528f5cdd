#include "probes/profiler/summary.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "models/atomic_file.hpp"
#include "probes/profiler/recorder.hpp"

namespace collcast::profiler {
namespace {

struct TallyRow {
  CallKind kind;
  Amounts amounts;
};

struct CounterRow {
  std::array<char, 48> name{};
  Amounts amounts;
  bool commutes = true;
};

/// Brings every rank's rows to the first, up a binomial tree, so that no rank holds more than two
/// ranks' worth. `list` gives this rank's sums so far, and `take` adds another's row to them.
template <typename Row, typename List, typename Take>
void merge_upwards(MPI_Comm world, int rank, int size, const List& list, const Take& take) {
  for (int reach = 1; reach < size; reach *= 2) {
    if ((rank & reach) != 0) {
      const std::vector<Row> rows = list();
      PMPI_Send(rows.data(), static_cast<int>(rows.size() * sizeof(Row)), MPI_BYTE, rank - reach, 0,
                world);
      return;
    }
    if (rank + reach >= size) continue;
    MPI_Status status{};
    int bytes = 0;
    PMPI_Probe(rank + reach, 0, world, &status);
    PMPI_Get_count(&status, MPI_BYTE, &bytes);
    std::vector<Row> rows(static_cast<std::size_t>(bytes) / sizeof(Row));
    PMPI_Recv(rows.data(), bytes, MPI_BYTE, rank + reach, 0, world, MPI_STATUS_IGNORE);
    for (const Row& row : rows) take(row);
  }
}

std::vector<UnmodelledCall> merge_counters(MPI_Comm world, int rank, int size) {
  std::map<std::string, CounterRow> sums;
  const auto take = [&](const CounterRow& row) {
    CounterRow& sum = sums[row.name.data()];
    sum.name = row.name;
    sum.amounts += row.amounts;
    sum.commutes = sum.commutes && row.commutes;
  };
  for (const Counter* counter = Counter::first; counter != nullptr; counter = counter->next) {
    CounterRow row{.amounts = {.calls = static_cast<double>(counter->calls),
                               .time_s = static_cast<double>(counter->time_ns) / 1e9},
                   .commutes = counter->commutes};
    std::string_view(counter->name).copy(row.name.data(), row.name.size() - 1);
    if (row.amounts.calls > 0) take(row);
  }
  const auto list = [&] {
    std::vector<CounterRow> rows;
    rows.reserve(sums.size());
    for (const auto& sum : sums) rows.push_back(sum.second);
    return rows;
  };
  merge_upwards<CounterRow>(world, rank, size, list, take);
  std::vector<UnmodelledCall> calls;
  calls.reserve(sums.size());
  for (const auto& [name, sum] : sums)
    calls.push_back({name, sum.amounts.calls / size, sum.amounts.time_s / size, sum.commutes});
  return calls;
}

void merge_tallies(MPI_Comm world, int rank, int size, Tally& tally) {
  const auto list = [&] {
    std::vector<TallyRow> rows;
    rows.reserve(tally.rows().size());
    for (const auto& [kind, amounts] : tally.rows()) rows.push_back({kind, amounts});
    return rows;
  };
  merge_upwards<TallyRow>(world, rank, size, list,
                          [&](const TallyRow& row) { tally.add(row.kind, row.amounts); });
}

std::string library_description() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  PMPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find_first_of(std::string(",\n\0", 3)));
}

/// Threads that are in MPI at the same time can spend more in it than the run lasts.
void fit_into_run(Profile& profile, double total_s) {
  double in_mpi_s = 0;
  for (const ProfileEntry& entry : profile.entries) in_mpi_s += entry.time_s.value_or(0);
  for (const UnmodelledCall& call : profile.unmodelled) in_mpi_s += call.time_s.value_or(0);
  if (in_mpi_s <= total_s) return;
  const auto shorten = [&](std::optional<double>& seconds) {
    if (seconds) *seconds *= total_s / in_mpi_s;
  };
  for (ProfileEntry& entry : profile.entries) {
    for (auto* const seconds : {&entry.time_s, &entry.wait_s, &entry.span_s}) shorten(*seconds);
  }
  for (UnmodelledCall& call : profile.unmodelled) shorten(call.time_s);
  profile.warnings.emplace_back(
      "several threads were in MPI at once, so all times were scaled down to fit the run");
}

}  // namespace

std::string host_name() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  PMPI_Get_processor_name(name.data(), &length);
  return name.data();
}

void write_summary(MPI_Comm world, const std::string& path, RankRecord record) {
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(world, &rank);
  PMPI_Comm_size(world, &size);
  double total_s = 0;
  double impossible_s = 0;
  PMPI_Reduce(&record.total_s, &total_s, 1, MPI_DOUBLE, MPI_MAX, 0, world);
  PMPI_Reduce(&record.impossible_s, &impossible_s, 1, MPI_DOUBLE, MPI_SUM, 0, world);
  merge_tallies(world, rank, size, record.tally);
  Profile profile{.total_s = total_s,
                  .unmodelled = merge_counters(world, rank, size),
                  .library = library_description(),
                  .host = host_name()};
  if (rank != 0) return;
  double collectives_s = 0;
  for (const auto& [kind, sums] : record.tally.rows()) {
    profile.entries.push_back(entry_of(kind, sums, size, record.has_waits));
    collectives_s += sums.time_s;
    if (kind.is_rounded)
      add_once(profile.warnings,
               "the program uses very many sizes, so those that took least time are merged into "
               "rows with their mean size");
  }
  constexpr double tolerated_clock_error = 0.05;
  if (impossible_s > tolerated_clock_error * collectives_s)
    profile.warnings.emplace_back(
        "the nodes' clocks could not be kept in step, so wait_s and span_s are unreliable");
  fit_into_run(profile, total_s);
  try {
    write_whole_file(path, profile_to_csv(profile, size, record.ranks_per_node));
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "collcast profiler: %s\n", error.what());
  }
}

}  // namespace collcast::profiler
