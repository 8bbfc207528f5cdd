#include <limits>

#include "collectives/algorithms/algorithms.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/patterns.hpp"

// Alltoalls that send fewer and longer messages between nodes. A node is cut into clusters, and a
// cluster into teams. A team's first rank leads it, and all four stages are the leaders' work:
// gather the team's data, exchange with the like leader of every other cluster, exchange within
// the cluster, and scatter.
namespace collcast::algorithms {
namespace {

/// The ranks are seated node by node. The buffer has a row for each sender and a column for each
/// seat, and its rows are so ordered that every message is a rectangle.
class TeamGrid {
 public:
  TeamGrid(const Problem& problem, Rank clusters_per_node, Rank teams_per_cluster)
      : layout_(problem.layout),
        count_(problem.count),
        per_node_(std::min(clusters_per_node, layout_.ranks_on(layout_.nodes() - 1))),
        clusters(per_node_ * layout_.nodes()),
        teams(
            static_cast<Rank>(std::min<Elements>(teams_per_cluster, seats_of(clusters - 1).count))),
        largest_team(static_cast<Rank>(seats_of(0, 0).count)),
        is_even_(clusters * teams * largest_team == layout_.ranks) {
    Rank row = 0;
    for (Rank team = 0; !is_even_ && team < teams; ++team) {
      for (Rank cluster = 0; cluster < clusters; ++cluster) {
        first_rows_.push_back(row);
        row += static_cast<Rank>(seats_of(cluster, team).count);
      }
    }
    first_rows_.push_back(row);
  }

  [[nodiscard]] Range seats_of(Rank cluster) const {
    return part_of(seats_on(cluster / per_node_), per_node_, cluster % per_node_);
  }
  [[nodiscard]] Range seats_of(Rank cluster, Rank team) const {
    return part_of(seats_of(cluster), teams, team);
  }
  [[nodiscard]] Range everyone() const { return {0, layout_.ranks}; }
  [[nodiscard]] Range rows_of(Rank cluster, Rank team) const {
    return {first_row(team * clusters + cluster), seats_of(cluster, team).count};
  }
  /// Those of this team of every cluster.
  [[nodiscard]] Range rows_of(Rank team) const {
    return {first_row(team * clusters),
            first_row((team + 1) * clusters) - first_row(team * clusters)};
  }
  [[nodiscard]] Range rectangle(const Range& rows, const Range& seats) const {
    return {(rows.first * layout_.ranks + seats.first) * count_, rows.count * seats.count * count_,
            seats.count * count_, layout_.ranks * count_};
  }

  struct Place {
    Rank cluster;
    Rank team;
    Rank member;
    Rank seat;
  };
  [[nodiscard]] Place place_of(Rank rank) const {
    const Rank node = layout_.node_of(rank);
    const auto seat = static_cast<Rank>(seats_on(node).first + layout_.core_of(rank));
    const Rank cluster = node * per_node_ + part_holding(seats_on(node), per_node_, seat);
    const Rank team = part_holding(seats_of(cluster), teams, seat);
    return {cluster, team, seat - static_cast<Rank>(seats_of(cluster, team).first), seat};
  }
  [[nodiscard]] Rank rank_at(Rank cluster, Rank team, Rank member = 0) const {
    const Rank node = cluster / per_node_;
    return layout_.rank_at(
        node, static_cast<Rank>(seats_of(cluster, team).first - seats_on(node).first) + member);
  }

  /// With `members` on each node, if all nodes act alike.
  [[nodiscard]] std::optional<Symmetry> symmetry(Rank members) const {
    if (!is_even_ || layout_.placement != Placement::block) return std::nullopt;
    return Symmetry{.period = members / layout_.nodes()};
  }

 private:
  static Rank part_holding(const Range& whole, Rank parts, Rank seat) {
    const Elements each = whole.count / parts;
    const Elements longer = whole.count % parts;
    const Elements offset = seat - whole.first;
    return static_cast<Rank>(offset < longer * (each + 1) ? offset / (each + 1)
                                                          : (offset - longer) / each);
  }
  [[nodiscard]] Range seats_on(Rank node) const {
    return layout_.placement == Placement::block
               ? Range{layout_.rank_at(node, 0), layout_.ranks_on(node)}
               : part_of(everyone(), layout_.nodes(), node);
  }
  [[nodiscard]] Rank first_row(Rank index) const {
    return is_even_ ? index * largest_team : first_rows_[index];
  }

  Layout layout_;
  Elements count_;
  Rank per_node_;

 public:
  const Rank clusters;
  const Rank teams;  ///< In each cluster.
  const Rank largest_team;

 private:
  bool is_even_;
  std::vector<Rank> first_rows_;
};

using SharedGrid = std::shared_ptr<const TeamGrid>;

/// Each member sends its row to its leader, or gets its column from it.
Steps within_teams(const SharedGrid& grid, Rank ranks, bool gathers) {
  const auto move = [=](std::int64_t, Rank lane, Rank rank) {
    const auto [cluster, team, member, seat] = grid->place_of(rank);
    if (lane + 1 >= grid->seats_of(cluster, team).count || (member != 0 && member != lane + 1))
      return Move{};
    const Rank peer = grid->rank_at(cluster, team, member == 0 ? lane + 1 : 0);
    if (gathers == (member == 0)) return Move{.from = peer};
    return Move{.to = peer,
                .sent = gathers ? grid->rectangle({grid->rows_of(cluster, team).first + member, 1},
                                                  grid->everyone())
                                : grid->rectangle(grid->everyone(), {seat + lane + 1, 1})};
  };
  return {.members = ranks,
          .steps = 1,
          .move = move,
          .lanes = [=](std::int64_t) { return grid->largest_team - 1; },
          .symmetry = grid->symmetry(ranks)};
}

/// Its members are the leaders, cluster by cluster.
Steps among_leaders(const SharedGrid& grid, bool is_between_clusters, bool is_at_once) {
  const Rank teams = grid->teams;
  const Rank peers = is_between_clusters ? grid->clusters : teams;
  const auto move = [=](std::int64_t step, Rank lane, Rank leader) {
    const Rank distance = static_cast<Rank>(step) + lane + 1;
    const Rank cluster = leader / teams;
    const Rank team = leader % teams;
    if (is_between_clusters) {
      const Rank to = wrap(cluster + distance, peers);
      return Move{to * teams + team, wrap(cluster - distance, peers) * teams + team,
                  grid->rectangle(grid->rows_of(cluster, team), grid->seats_of(to))};
    }
    const Rank to = wrap(team + distance, peers);
    return Move{cluster * teams + to, cluster * teams + wrap(team - distance, peers),
                grid->rectangle(grid->rows_of(team), grid->seats_of(cluster, to))};
  };
  const Rank leaders = grid->clusters * teams;
  Steps rule{.members = leaders,
             .steps = is_at_once ? 1 : peers - 1,
             .move = move,
             .symmetry = grid->symmetry(leaders)};
  if (is_at_once) rule.lanes = [=](std::int64_t) { return peers - 1; };
  return rule;
}

Schedule alltoall_in_teams(const Problem& problem, Rank clusters_per_node, Rank teams_per_cluster) {
  const std::vector<std::string>& phases = problem.phase_algorithms;
  const std::string exchange =
      phases.empty() ? "linear" : require_algorithm(Collective::alltoall, phases[0]).name;
  if (phases.size() > 1 || (exchange != "linear" && exchange != "pairwise"))
    throw Error("an Alltoall by node has one phase to name, which is linear or pairwise");
  const Rank ranks = problem.ranks();
  const auto grid = std::make_shared<const TeamGrid>(problem, clusters_per_node, teams_per_cluster);
  const bool is_addressable =
      problem.buffer_count() <= std::numeric_limits<Elements>::max() / 16 / ranks;
  if (grid->clusters == ranks || !is_addressable) return fall_back(problem, exchange);

  const Rank leaders = grid->clusters * grid->teams;
  RankMap map{1, [=](Rank, Rank leader) {
                return grid->rank_at(leader / grid->teams, leader % grid->teams);
              }};
  if (leaders == ranks && problem.layout.placement == Placement::block) map = {};
  const LocalCopy repacking{.members = leaders,
                            .count = problem.count,
                            .pieces = std::int64_t{grid->largest_team} * ranks};
  Schedule schedule{problem};
  if (grid->largest_team > 1) schedule.then(within_teams(grid, ranks, true)).then(repacking, map);
  if (grid->clusters > 1) schedule.then(among_leaders(grid, true, exchange == "linear"), map);
  if (grid->teams > 1)
    schedule.then(repacking, map).then(among_leaders(grid, false, exchange == "linear"), map);
  schedule.then(repacking, map);
  if (grid->largest_team > 1) schedule.then(within_teams(grid, ranks, false));
  schedule.pairs = {[=](Rank from, Rank to) {
                      const TeamGrid::Place sender = grid->place_of(from);
                      return (grid->rows_of(sender.cluster, sender.team).first + sender.member) *
                                 ranks +
                             grid->place_of(to).seat;
                    },
                    grid->largest_team};
  return schedule;
}

Rank groups_of(const Problem& problem, int usual) {
  return std::max(1, problem.fanout.value_or(usual));
}

}  // namespace

/// A rank sends one message to each other node, and then each node sorts out what it got. With a
/// fan-out, each of so many parts of a node counts as a node.
Schedule alltoall_node_aware(const Problem& problem) {
  return alltoall_in_teams(problem, groups_of(problem, 1), max_ranks);
}

/// One leader on each node, or `fanout` of them, exchanges with every other leader of the job.
Schedule alltoall_hierarchical(const Problem& problem) {
  return alltoall_in_teams(problem, groups_of(problem, 1), 1);
}

/// `node_aware` among `fanout` leaders on each node.
Schedule alltoall_multi_leader(const Problem& problem) {
  return alltoall_in_teams(problem, 1, groups_of(problem, 4));
}

}  // namespace collcast::algorithms
