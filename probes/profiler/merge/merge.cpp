#include "probes/profiler/merge/merge.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "models/call.hpp"
#include "probes/profiler/merge/waits.hpp"

namespace collcast::profiler {
namespace {

std::string datatype_name(const CallKind& kind) {
  const int bits = 8 * kind.element_bytes;
  switch (kind.element) {
    case ElementKind::integer:
      return bits == 8 ? "char" : "int" + std::to_string(bits);
    case ElementKind::real:
      return bits == 64 ? "double" : bits == 32 ? "float" : "float" + std::to_string(bits);
    case ElementKind::complex:
      return "complex" + std::to_string(bits);
    case ElementKind::pair:
      return "pair";
    case ElementKind::derived:
      return "derived";
    default:
      return "";
  }
}

/// Amounts become means over `ranks`. The rare long wait is seldom among the calls that were
/// stamped, so waiting is what the typical call leaves of the whole time.
ProfileEntry entry_of(const CallKind& kind, const Amounts& sums, double ranks,
                      const std::optional<Waits::Typical>& typical) {
  const Bytes unit = std::max<Bytes>(1, kind.element_bytes);
  ProfileEntry entry{
      .collective = kind.collective,
      .bytes = kind.is_rounded
                   ? std::llround(sums.bytes / sums.calls / static_cast<double>(unit)) * unit
                   : kind.bytes,
      .ranks = kind.ranks,
      .ranks_per_node = kind.ranks_per_node,
      .calls = sums.calls / ranks,
      .time_s = sums.time_s / ranks,
      .datatype = datatype_name(kind),
      .op = is_reduction(kind.collective) ? std::optional(kind.op) : std::nullopt,
      .placement = kind.placement};
  if (!typical) return entry;
  entry.wait_s = std::max(0.0, sums.time_s - sums.calls * typical->busy_s) / ranks;
  entry.span_s = sums.calls * typical->span_s / ranks;
  return entry;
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

/// What the members of one group reported of it.
struct Group {
  std::map<std::string, Rank> ranks_on;
  Rank ranks_per_node = 1;
  std::array<std::string, 2> first_hosts;
  std::optional<MemberRow> first_row;

  void add(const MemberRow& row, const std::string& host) {
    ranks_per_node = std::max(ranks_per_node, ++ranks_on[host]);
    if (row.rank < std::ssize(first_hosts)) first_hosts.at(row.rank) = host;
    if (!first_row) first_row = row;
  }

  [[nodiscard]] CallKind with_layout(CallKind kind) const {
    kind.members = 0;
    kind.ranks_per_node = ranks_per_node;
    if (ranks_per_node > 1 && first_hosts[0] != first_hosts[1]) kind.placement = Placement::cyclic;
    return kind;
  }
};

/// A collective, its ranks, and those on one node.
using GroupShape = std::tuple<Collective, Rank, Rank>;

GroupShape shape_of(const CallKind& kind) {
  return {kind.collective, kind.ranks, kind.ranks_per_node};
}

/// It holds one rank's record at a time, and so reads each twice.
class Merger {
 public:
  Merger(int file, Rank parts) : file_(file) {
    for (Rank rank = 0; rank < parts; ++rank) {
      if (const auto snapshot = RecordPart(file, rank).read_snapshot())
        ranks_.push_back(snapshot->facts);
    }
    if (ranks_.empty()) return;
    // Of a script that runs several jobs, the last is taken.
    job_ranks_ = std::ranges::max(ranks_, {}, &RankFacts::written_s).job_ranks;
    std::erase_if(ranks_, [&](const RankFacts& each) { return each.job_ranks != job_ranks_; });
  }

  std::optional<MergedProfile> merge() && {
    if (ranks_.empty()) return std::nullopt;
    for_each_rank(&Merger::survey);
    for_each_rank(&Merger::add);
    const bool has_finished = std::ranges::all_of(ranks_, &RankFacts::has_finished);
    profile_.total_s = std::ranges::max(ranks_, {}, &RankFacts::total_s).total_s;
    profile_.library = ranks_[0].library.data();
    profile_.host = ranks_[0].host.data();
    profile_.is_partial = !has_finished || std::ssize(ranks_) < job_ranks_;
    if (!has_finished) {
      profile_.warnings.push_back(fmt::format(
          "the profile is partial: the run ended before MPI_Finalize. It holds the first {:.1f} s",
          *profile_.total_s));
    }
    if (std::ssize(ranks_) < job_ranks_) {
      profile_.warnings.push_back(fmt::format(
          "the profile is partial: it is of {} of the {} ranks. The others ran without the "
          "profiler or died at the start or could not write to the folder of the profile",
          ranks_.size(), job_ranks_));
    }
    add_rows();
    fit_into_run(profile_, *profile_.total_s);
    return MergedProfile{std::move(profile_), job_ranks_, job_.ranks_per_node};
  }

 private:
  void for_each_rank(void (Merger::*step)(const Snapshot&, const std::vector<Stamp>&)) {
    for (const RankFacts& rank : ranks_) {
      const RecordPart part(file_, rank.rank);
      if (const auto snapshot = part.read_snapshot())
        (this->*step)(*snapshot, part.read_stamps(snapshot->facts));
    }
  }

  void survey(const Snapshot& snapshot, const std::vector<Stamp>& stamps) {
    const std::string host = snapshot.facts.host.data();
    job_.add({.rank = snapshot.facts.rank}, host);
    profile_.mixed_datatypes.insert(snapshot.mixed.begin(), snapshot.mixed.end());
    for (const MemberRow& row : snapshot.groups) {
      Group& group = groups_[row.members];
      group.add(row, host);
      for (const Collective collective : all_collectives) {
        const auto index = static_cast<std::size_t>(collective);
        if (row.datatypes.at(index) != group.first_row->datatypes.at(index))
          profile_.mixed_datatypes.insert(collective);
      }
    }
    waits_.meet(snapshot.facts, stamps);
  }

  void add(const Snapshot& snapshot, const std::vector<Stamp>& stamps) {
    std::set<GroupShape> shapes;
    for (const auto& [kind, amounts] : snapshot.rows) {
      const CallKind placed = groups_[kind.members].with_layout(kind);
      tally_.add(placed, amounts);
      shapes.insert(shape_of(placed));
    }
    for (const GroupShape& shape : shapes)
      most_callers_[shape] =
          std::max(most_callers_[shape], ++callers_[{shape, snapshot.facts.host.data()}]);
    for (const CounterRow& row : snapshot.counters) {
      CounterRow& sum = counters_[row.name.data()];
      sum.amounts += row.amounts;
      sum.commutes = sum.commutes && row.commutes;
    }
    std::vector<CallKind> layouts;
    layouts.reserve(snapshot.groups.size());
    for (const MemberRow& row : snapshot.groups)
      layouts.push_back(groups_[row.members].with_layout({.ranks = row.size}));
    waits_.measure(snapshot.facts, stamps, layouts);
  }

  void add_rows() {
    const auto ranks = static_cast<double>(ranks_.size());
    for (const auto& [kind, sums] : tally_.rows()) {
      profile_.entries.push_back(entry_of(kind, sums, ranks, waits_.typical(kind)));
      // If more of a node's ranks make the call than one group has there, so do other groups.
      profile_.entries.back().groups =
          std::clamp(most_callers_[shape_of(kind)] / std::max<Rank>(1, kind.ranks_per_node), 1,
                     max_groups_at_once);
      if (kind.is_rounded)
        add_once(profile_.warnings,
                 "the program uses very many sizes, so those that took least time are merged into "
                 "rows with their mean size");
    }
    for (const auto& [name, sum] : counters_) {
      profile_.unmodelled.push_back(
          {name, sum.amounts.calls / ranks, sum.amounts.time_s / ranks, sum.commutes});
    }
    if (!waits_.are_reliable())
      profile_.warnings.emplace_back(
          "the nodes' clocks could not be set against each other, so wait_s and span_s are "
          "unreliable");
  }

  int file_;
  std::vector<RankFacts> ranks_;
  Rank job_ranks_ = 0;
  Group job_;
  std::map<std::uint64_t, Group> groups_;
  std::map<std::pair<GroupShape, std::string>, Rank> callers_;  ///< On each host.
  std::map<GroupShape, Rank> most_callers_;
  Waits waits_;
  Tally tally_;
  std::map<std::string, CounterRow> counters_;
  Profile profile_;
};

}  // namespace

std::optional<MergedProfile> merge_records(const std::string& path) {
  // Opening, unlike asking after a name, makes a network file system look afresh.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  if (!file) return std::nullopt;
  const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(path));
  return Merger(fileno(file.get()), RecordPart::parts_in(bytes)).merge();
}

}  // namespace collcast::profiler
