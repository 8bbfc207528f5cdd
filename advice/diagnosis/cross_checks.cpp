#include <fmt/format.h>

#include <cmath>

#include "advice/diagnosis/checks.hpp"
#include "collectives/algorithms/catalogue.hpp"

namespace collcast::diagnosis {
namespace {

/// What two tables must share to be compared. With unknown ranks, that is also their file.
auto conditions_of(const Measurement& row) {
  constexpr Rank any_within_node = -1;
  return std::tuple(is_within_node(row) == true ? any_within_node : row.ranks_per_node.value_or(0),
                    row.placement, row.statistic, row.op, row.gpu_buffers, row.nonblocking,
                    row.groups, std::string_view(row.library), std::string_view(row.transport),
                    row.ranks ? std::string_view() : std::string_view(row.source.file));
}

/// Empty for the library's own choice.
std::string forced_choice(const Series& series) {
  const Measurement& row = series.row();
  return !series.is_forced
             ? ""
             : fmt::format("{} {} {} {}", row.algorithm, row.segment_bytes.value_or(0),
                           row.fanout.value_or(0), row.protocol);
}

/// The tables of one collective, algorithm and rank count together.
struct Pool {
  const Measurement* row = nullptr;
  std::vector<Point> points;
};

/// The same work done another way: by one collective, or by two in turn.
struct Substitute {
  Collective collective;
  std::vector<Collective> parts;
};

const std::vector<Substitute>& substitutes() {
  using enum Collective;
  static const std::vector<Substitute> all = {{allreduce, {reduce, bcast}}, {reduce, {allreduce}},
                                              {bcast, {allreduce}},         {gather, {allgather}},
                                              {allgather, {alltoall}},      {scatter, {alltoall}},
                                              {barrier, {allreduce}}};
  return all;
}

/// The tables that ran under the same conditions.
class Peers {
 public:
  explicit Peers(const std::vector<Series*>& members) {
    for (const Series* const series : members) {
      const Measurement& row = series->row();
      Pool& pool = pools_[{row.kind, forced_choice(*series)}][row.ranks.value_or(0)];
      pool.row = &row;
      for (const Sample& sample : series->samples)
        pool.points.push_back({sample.bytes, sample.time_us * (1 + sample.spread)});
    }
    for (auto& [call, by_ranks] : pools_) {
      for (auto& [ranks, pool] : by_ranks) {
        pool.points = median_by_size(std::move(pool.points));
        note_fastest(pool, ranks);
      }
    }
  }

  void check_algorithms(Series& series) const {
    const Measurement& row = series.row();
    // A mean favours the algorithms whose leaves return at once.
    if (series.is_in_sweep || hides_waiting(row)) return;
    for (Sample& sample : series.samples) {
      const auto found = fastest_.find({row.kind, row.ranks.value_or(0), sample.bytes});
      if (found == fastest_.end()) continue;
      const auto [time_us, other] = found->second;
      if (other->algorithm == sample.row().algorithm || !sample.exceeds(time_us, notable_factor))
        continue;
      sample.object({Ground::other_algorithm, time_us,
                     fmt::format("{} takes {}, but only {} with {}", format_bytes(sample.bytes),
                                 in_us(sample.time_us), in_us(time_us), other->algorithm),
                     other});
    }
  }

  void check_substitutes(Series& series) const {
    const Measurement& row = series.row();
    const auto substitute =
        std::ranges::find(substitutes(), row.collective(), &Substitute::collective);
    if (series.is_in_sweep || substitute == substitutes().end()) return;
    // The mean of a Reduce or Bcast is about half the time until its last rank is done.
    const bool is_understated = row.statistic == Statistic::mean && row.is(Collective::allreduce);
    for (Sample& sample : series.samples) {
      double sum_us = 0;
      std::vector<std::string> names;
      for (const Collective part : substitute->parts) {
        sum_us += default_time_us(part, row, sample.bytes).value_or(HUGE_VAL);
        names.push_back(name_of(part));
      }
      if (!sample.exceeds(sum_us, notable_factor * (is_understated ? 2 : 1))) continue;
      sample.object({Ground::other_collectives, sum_us,
                     fmt::format("{} takes {}, but {}, which can do the same work, only {}",
                                 format_bytes(sample.bytes), in_us(sample.time_us),
                                 join(names, " and then "), in_us(sum_us))});
    }
  }

  /// With the next larger job, and with those of about a half, a quarter and so on.
  void check_ranks(Series& series) const {
    const std::map<Rank, Pool>& by_ranks = pools_.at({series.row().kind, forced_choice(series)});
    const Rank ranks = series.row().ranks.value_or(0);
    for (auto other = by_ranks.upper_bound(ranks / 2); other != by_ranks.begin();) {
      const auto& [fewer, pool] = *std::prev(other);
      if (fewer < 2) break;
      compare_ranks(series, pool);
      other = by_ranks.upper_bound(fewer / 2);
    }
    if (const auto more = by_ranks.upper_bound(ranks); more != by_ranks.end())
      compare_ranks(series, more->second);
  }

 private:
  void note_fastest(const Pool& pool, Rank ranks) {
    // The host's algorithms are not at fault for losing to a switch.
    const Algorithm* const entry =
        find_algorithm(pool.row->collective().value_or(Collective{}), pool.row->algorithm);
    if (entry != nullptr && entry->is(Algorithm::in_network)) return;
    for (const Point& point : pool.points) {
      const std::pair timed(point.time_us, pool.row);
      auto& best = fastest_.try_emplace({pool.row->kind, ranks, point.bytes}, timed).first->second;
      if (point.time_us < best.first) best = timed;
    }
  }

  [[nodiscard]] std::optional<double> default_time_us(Collective collective,
                                                      const Measurement& like, Bytes bytes) const {
    const auto by_ranks = pools_.find({collective, ""});
    if (by_ranks == pools_.end()) return std::nullopt;
    const auto pool = by_ranks->second.find(like.ranks.value_or(0));
    if (pool == by_ranks->second.end()) return std::nullopt;
    const std::vector<Point>& points = pool->second.points;
    return time_between(points, std::max(bytes, points[0].bytes));
  }

  static void compare_ranks(Series& series, const Pool& other) {
    const Measurement& row = series.row();
    const double ranks = row.ranks.value_or(2);
    const double other_ranks = other.row->ranks.value_or(2);
    // Each job gets other nodes and neighbours, which alone can triple its time. With an unknown
    // layout, the smaller job may also have fitted in one node.
    const double factor =
        2 * notable_factor * (row.ranks_per_node && !hides_waiting(row) ? 1 : notable_factor);
    const bool has_tree =
        !series.is_forced && !is_sized_per_block(row.collective().value_or(Collective{}));
    for (Sample& sample : series.samples) {
      const std::optional<double> other_us = time_between(other.points, sample.bytes);
      const double growth = has_tree && sample.bytes <= short_message_bytes
                                ? fewest_steps(row) / fewest_steps(*other.row)
                                : (ranks - 1) / (other_ranks - 1);
      const double most_us = other_us.value_or(HUGE_VAL) * std::max(1.0, growth);
      if (!sample.exceeds(most_us, factor)) continue;
      sample.object(
          {Ground::other_ranks, most_us,
           fmt::format(
               "{} takes {}, but only {} on {} ranks; a sound algorithm grows {:.1f}× at most",
               format_bytes(sample.bytes), in_us(sample.time_us), in_us(other_us.value_or(0)),
               other_ranks, std::max(1.0, growth))});
    }
  }

  std::map<std::pair<Kind, std::string>, std::map<Rank, Pool>> pools_;
  std::map<std::tuple<Kind, Rank, Bytes>, std::pair<double, const Measurement*>> fastest_;
};

}  // namespace

void check_across_tables(std::vector<Series>& all) {
  std::map<decltype(conditions_of(Measurement{})), std::vector<Series*>> groups;
  for (Series& series : all) {
    if (series.row().collective()) groups[conditions_of(series.row())].push_back(&series);
  }
  for (const auto& [conditions, members] : groups) {
    const Peers peers(members);
    for (Series* const series : members) {
      peers.check_algorithms(*series);
      peers.check_substitutes(*series);
      if (series->row().ranks) peers.check_ranks(*series);
    }
  }
}

}  // namespace collcast::diagnosis
