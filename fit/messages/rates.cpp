#include "fit/messages/rates.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>

#include "fit/messages/first_estimate.hpp"
#include "models/cost.hpp"

namespace collcast {
namespace {

/// The rows of one level.
class ImpliedRows {
 public:
  ImpliedRows(std::vector<Measurement>& rows, std::string level, std::vector<std::string>& assumed)
      : rows_(rows), level_(std::move(level)), assumed_(assumed) {}

  void add(double base_latency_us) {
    const auto as_timed = [](const Measurement& row) { return row.time_us; };
    imply(Probe::pairs, Collective::pingpong, as_timed, true);
    imply(Probe::streams, Probe::gap, as_timed, true);
    imply(Probe::ring_shift, Probe::exchange, as_timed, true);
    add_one_way(base_latency_us);
    if (points(Probe::two_way_gap).empty() || points(Collective::pingpong).empty()) return;
    // Traffic the other way delays one message by as much as it delays each of a stream.
    const Curve one_way = fit_curve(points(Collective::pingpong));
    const Curve gap = points(Probe::gap).empty() ? one_way : fit_curve(points(Probe::gap));
    imply(Probe::two_way_gap, Probe::exchange, [&](const Measurement& row) {
      return one_way.at(row.bytes) + std::max(0.0, row.time_us - gap.at(row.bytes));
    });
  }

 private:
  [[nodiscard]] std::vector<Point> points(Kind kind) const {
    return points_of(rows_, kind, level_);
  }

  void add_one_way(double base_latency_us) {
    const auto assume = [&](const std::string& what) {
      assumed_.push_back(
          fmt::format("{}: no ping-pong was timed, so {}; add osu_latency's log", level_, what));
    };
    if (imply(Probe::exchange, Collective::pingpong,
              [](const Measurement& row) { return row.time_us; }))
      assume("one message takes as long as two that cross");
    // Between nodes a link is the limit, and one pair can fill it. In a node each core is its own.
    const auto alone_us = [&](const Measurement& row, double fixed_us) {
      return fixed_us + std::max(0.0, row.time_us - fixed_us) /
                            (level_ == inter_node ? messages_sharing(row) : 1);
    };
    for (const Probe probe : {Probe::pairs, Probe::ring_shift}) {
      const std::vector<Point> timed = points(probe);
      if (imply(probe, Collective::pingpong,
                [&](const Measurement& row) { return alone_us(row, timed[0].time_us); }))
        assume(
            "a lone pair is taken to have the latency that the many pairs had, and all of their "
            "bandwidth");
    }
    for (const Probe probe : {Probe::gap, Probe::two_way_gap, Probe::streams}) {
      const std::vector<Point> timed = points(probe);
      const auto one_way_us = [&](const Measurement& row) {
        // A stream hides the latency, which is at least the gap of the shortest message.
        const bool starts_short = timed[0].bytes <= kibibyte;
        const double fixed_us = starts_short ? timed[0].time_us : 0;
        return alone_us(row, fixed_us) + std::max(0.0, base_latency_us - fixed_us);
      };
      if (imply(probe, Collective::pingpong, one_way_us))
        assume(fmt::format(
            "the latency is the base's {:.3g} µs, or the shortest gap if that is longer",
            base_latency_us));
    }
  }

  /// Unless rows of the kind `to` exist, makes them from those of `from` that have the fewest
  /// ranks. `must_be_alone` takes only rows whose messages share nothing.
  bool imply(Kind from, Kind to, const std::function<double(const Measurement&)>& time_us,
             bool must_be_alone = false) {
    if (!points(to).empty()) return false;
    std::vector<Measurement> made;
    for (const Measurement& row : rows_) {
      if (!row.is(from) || row.level != level_ || (must_be_alone && messages_sharing(row) > 1))
        continue;
      if (!made.empty() && row.ranks < made[0].ranks) made.clear();
      if (made.empty() || row.ranks == made[0].ranks) made.push_back(row);
    }
    for (Measurement& row : made) {
      row.time_us = time_us(row);
      if (row.algorithm.empty()) row.algorithm = kind_name(from);
      row.kind = to;
      row.ranks = row.ranks_per_node = std::nullopt;
      row.placement = Placement::block;
    }
    rows_.insert(rows_.end(), made.begin(), made.end());
    return !made.empty();
  }

  std::vector<Measurement>& rows_;
  std::string level_;
  std::vector<std::string>& assumed_;
};

bool is_of_pairs(const Measurement& row) { return row.is(Probe::pairs) || row.is(Probe::streams); }

}  // namespace

Rank messages_sharing(const Measurement& row) {
  const bool crosses_nodes = row.level == inter_node || row.level.empty();
  const Rank ranks = row.ranks.value_or(2);
  if (row.is(Probe::ring_shift)) {
    if (!crosses_nodes) return ranks;
    return row.placement == Placement::cyclic ? row.ranks_per_node.value_or(1) : 1;
  }
  if (!is_of_pairs(row)) return 1;
  const Rank on_node = row.ranks_per_node.value_or(ranks);
  return std::max(1, std::min(ranks / 2, crosses_nodes ? on_node : on_node / 2));
}

void add_implied_rows(std::vector<Measurement>& rows, const Machine& base,
                      std::vector<std::string>& assumed) {
  std::set<std::string> levels;
  for (const Measurement& row : rows) {
    if (row.collective() || row.is(Collective::pingpong) || row.level.empty()) continue;
    levels.insert(row.level);
    if (is_of_pairs(row) && row.source.number > 0 && row.level == inter_node && !row.ranks_per_node)
      add_once(assumed, "pairs that send at once are all between the same two nodes; give --ppn");
  }
  // A fit refuses more, and each takes passes over all the rows.
  if (levels.size() > max_levels) return;
  for (const std::string& level : levels) {
    const MessageCost cost = message_cost(base, base.best_model(), base.level_or_nearest(level), 1);
    ImpliedRows(rows, level, assumed).add(cost.one_way_us);
  }
}

double message_time_us(const Machine& machine, std::size_t level, const Measurement& row) {
  const MessageCost cost = message_cost(machine, machine.best_model(), level, row.bytes);
  double alone_us = cost.one_way_us;
  if (row.is(Probe::gap) || row.is(Probe::streams)) alone_us = cost.send_gap_us;
  if (row.is(Probe::exchange) || row.is(Probe::ring_shift)) alone_us = cost.two_way_us;
  if (row.is(Probe::two_way_gap)) {
    alone_us = std::max(cost.send_gap_us + std::max(0.0, cost.two_way_us - cost.one_way_us),
                        cost.rendezvous ? 0 : cost.send_us + cost.receive_us);
  }
  const bool crosses_nodes = machine.levels[level].name == inter_node;
  const Curve& shared = crosses_nodes ? machine.node.link : machine.node.memory;
  const Rank on_one =
      crosses_nodes
          ? static_cast<Rank>(ceil_div(messages_sharing(row), machine.node.nics))
          : std::min(messages_sharing(row), machine.node.cores_per_memory.value_or(max_ranks));
  return shared.empty() ? alone_us : std::max(alone_us, on_one * shared.at(row.bytes));
}

}  // namespace collcast
