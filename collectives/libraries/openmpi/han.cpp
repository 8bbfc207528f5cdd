#include "collectives/algorithms/patterns.hpp"
#include "collectives/algorithms/teams.hpp"
#include "collectives/libraries/by_node.hpp"
#include "collectives/libraries/openmpi/defaults.hpp"

namespace collcast::openmpi {
namespace {

constexpr Bytes han_segment_bytes = 64 * kibibyte;

/// The phases of one call. The leader of every node has the same position in it as the root.
class Han {
 public:
  explicit Han(Problem problem) : problem_(std::move(problem)), schedule_{problem_, "han"} {
    problem_.segment_bytes = han_segment_bytes;
    segment_ = segment_length(problem_);
    problem_.segment_bytes = 0;
    if (problem_.collective == Collective::allreduce ||
        problem_.collective == Collective::allgather || problem_.collective == Collective::barrier)
      problem_.root = 0;
    nodes_ = problem_.layout.nodes();
    root_node_ = problem_.layout.node_of(problem_.root);
    core_ = problem_.layout.core_of(problem_.root);
  }

  Schedule build() && {
    const Range whole{0, problem_.count};
    switch (problem_.collective) {
      case Collective::allreduce:
        reduce();
        between_in_segments(whole, Collective::bcast);
        within_in_segments(Collective::bcast);
        break;
      case Collective::reduce:
        reduce();
        break;
      case Collective::bcast: {
        const Elements first = segment_ == 0 ? whole.count : segment_;
        schedule_.embed(between_nodes(problem_, tuned_between(Collective::bcast, first), core_));
        between_in_segments({first, whole.count - first}, Collective::bcast);
        within_in_segments(Collective::bcast);
        break;
      }
      case Collective::barrier:
        schedule_.embed(tuned_within(Collective::barrier, 0))
            .embed(between_nodes(problem_, tuned_between(Collective::barrier, 0)))
            .embed(tuned_within(Collective::barrier, 0));
        break;
      default:
        move_blocks();
        break;
    }
    return std::move(schedule_);
  }

 private:
  [[nodiscard]] Schedule tuned_within(Collective collective, Elements count, Rank root = 0) const {
    return within_nodes(problem_, collective, default_algorithm, count, root);
  }

  [[nodiscard]] Schedule tuned_between(Collective collective, Elements count) const {
    return build_inner(problem_, collective, default_algorithm, nodes_, count, root_node_);
  }

  [[nodiscard]] Schedule libnbc_between(Collective collective, Elements count) const {
    const Problem leaders =
        under(problem_.library,
              {collective, {nodes_}, count, problem_.datatype, problem_.op, root_node_});
    return libnbc_schedule(leaders);
  }

  void within_in_segments(Collective collective) {
    append_in_segments(schedule_, {0, problem_.count}, segment_,
                       [&](Elements length) { return tuned_within(collective, length, core_); });
  }

  void between_in_segments(const Range& range, Collective collective) {
    append_in_segments(schedule_, range, segment_, [&](Elements length) {
      return between_nodes(problem_, libnbc_between(collective, length), core_);
    });
  }

  void reduce() {
    within_in_segments(Collective::reduce);
    between_in_segments({0, problem_.count}, Collective::reduce);
  }

  /// Gather, Scatter and Allgather. Blocks lie in the order of their nodes. Here the first rank of
  /// a node leads it, and a root elsewhere costs a message within its node.
  void move_blocks() {
    const Collective collective = problem_.collective;
    const bool scatters = collective == Collective::scatter;
    const Elements node_count = problem_.count * problem_.layout.ranks_on(0);
    const Range all{0, problem_.buffer_count()};
    const Rank leader = problem_.layout.rank_at(root_node_, 0);
    schedule_.is_provable = problem_.layout.placement == Placement::block;
    Schedule within = tuned_within(scatters ? collective : Collective::gather, problem_.count);
    for (Phase& phase : within.phases) phase.group_offset = node_count;
    const Schedule between = between_nodes(problem_, tuned_between(collective, node_count));
    if (scatters) {
      if (core_ != 0) schedule_.phases.push_back(one_message(problem_.root, leader, all));
      schedule_.embed(between).embed(within);
      return;
    }
    schedule_.embed(within).embed(between);
    if (core_ != 0) schedule_.phases.push_back(one_message(leader, problem_.root, all));
    if (collective == Collective::allgather)
      schedule_.embed(tuned_within(Collective::bcast, all.count));
  }

  Problem problem_;
  Schedule schedule_;
  Elements segment_ = 0;
  Rank nodes_ = 0;
  Rank root_node_ = 0;
  Rank core_ = 0;
};

}  // namespace

bool han_serves(const Library& library, Collective collective) {
  constexpr int first_with_alltoall = 600;
  return library.version >=
             (collective == Collective::alltoall ? first_with_alltoall : first_with_han) &&
         collective != Collective::reduce_scatter && collective != Collective::pingpong;
}

bool han_splits(const Problem& problem) {
  const Layout& layout = problem.layout;
  const Collective collective = problem.collective;
  const bool is_even = layout.ranks_on(0) == layout.ranks_on(layout.nodes() - 1);
  // Its Alltoall needs ranks that can map each other's memory, and otherwise goes to tuned.
  return han_serves(problem.library, collective) && collective != Collective::alltoall &&
         has_shared_nodes(layout) && (problem.commutes() || !is_reduction(collective)) &&
         (is_even || collective == Collective::allreduce || collective == Collective::barrier);
}

Schedule han_schedule(const Problem& problem) { return Han(problem).build(); }

std::vector<Bytes> han_switch_points(const Problem& problem) {
  const Rank per_node = problem.layout.ranks_on(0);
  const bool moves_blocks = is_sized_per_block(problem.collective);
  std::vector<Bytes> points;
  if (!moves_blocks) points.push_back(han_segment_bytes + 1);
  const auto add = [&](Collective collective, Rank ranks, Bytes scale) {
    Problem part = problem;
    part.collective = collective;
    part.layout = {.ranks = ranks};
    for (const Bytes point : switch_points_of(tuned_picks(part))) {
      if (moves_blocks || point <= han_segment_bytes) points.push_back(ceil_div(point, scale));
    }
  };
  if (is_reduction(problem.collective)) {
    const Bytes halves_from =
        power_of_two_floor(problem.layout.nodes()) * width_of(problem.datatype);
    points.push_back(std::min(halves_from, han_segment_bytes + 1));
    add(Collective::reduce, per_node, 1);
    if (problem.collective == Collective::allreduce) add(Collective::bcast, per_node, 1);
  } else {
    add(problem.collective == Collective::allgather ? Collective::gather : problem.collective,
        per_node, 1);
    add(problem.collective, problem.layout.nodes(), moves_blocks ? per_node : 1);
  }
  return points;
}

std::pair<std::string, std::string> hand_over_setting(Collective collective) {
  // It takes only the component's number.
  return {"OMPI_MCA_coll_han_" + name_of(collective) + "_dynamic_global_communicator_module", "3"};
}

}  // namespace collcast::openmpi
