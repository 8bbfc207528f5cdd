#include <doctest/doctest.h>

#include <map>

#include "collectives/algorithms/patterns.hpp"
#include "collectives/timing/timing.hpp"
#include "data/presets.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

/// A dragonfly with every cable laid, one at a time. Switches are numbered over the whole machine.
class WiredDragonfly {
 public:
  explicit WiredDragonfly(const Dragonfly& shape) : shape_(shape), groups_(shape.groups.value()) {
    const int turns = shape.switches_per_group * shape.global_links / (groups_ - 1);
    for (int group = 0; group < groups_; ++group) {
      for (int port = 0; port < turns * (groups_ - 1); ++port) {
        const int other = (group + 1 + port % (groups_ - 1)) % groups_;
        gates_[{group, other}].push_back(group * shape.switches_per_group +
                                         port / shape.global_links);
      }
    }
  }

  /// Adds one transfer to the load of each link that it crosses, and returns how many those are.
  int send_minimally(Rank from, Rank to) {
    const auto [group, source, position] = position_of(from);
    const auto [other, target, unused] = position_of(to);
    if (group == other) return cross(source, target, 0, 1);
    const int cable = position % static_cast<int>(gates_[{group, other}].size());
    const int exit = gates_[{group, other}][cable];
    const int entrance = gates_[{other, group}][cable];
    return cross(source, exit, 0, 1) + cross(exit, entrance, cable, 1) +
           cross(entrance, target, 0, 1);
  }

  /// Sends an equal share through each other group, and counts only the global links.
  void send_through_all_groups(Rank from, Rank to) {
    const int group = position_of(from)[0];
    const int other = position_of(to)[0];
    for (int middle = 0; middle < groups_ && group != other; ++middle) {
      if (middle == group) continue;
      cross(group, middle, 0, 1.0 / (groups_ - 1));
      cross(middle, other, 0, 1.0 / (groups_ - 1));
    }
  }

  [[nodiscard]] double busiest_load() const {
    double most = 1;
    for (const auto& entry : loads_) most = std::max(most, entry.second);
    return most;
  }

 private:
  [[nodiscard]] std::array<int, 3> position_of(Rank node) const {
    const int size = shape_.nodes_per_switch * shape_.switches_per_group;
    const bool is_packed = shape_.allocation == Allocation::packed;
    const int group = is_packed ? node / size : node % groups_;
    const int position = is_packed ? node % size : node / groups_;
    return {group, group * shape_.switches_per_group + position / shape_.nodes_per_switch,
            position};
  }

  int cross(int from, int to, int cable, double share) {
    if (from == to) return 0;
    loads_[{from, to, cable}] += share;
    return 1;
  }

  Dragonfly shape_;
  int groups_;
  std::map<std::pair<int, int>, std::vector<int>> gates_;
  std::map<std::array<int, 3>, double> loads_;
};

/// A transfer of one byte takes one microsecond of every link.
Machine machine_with(const Dragonfly& shape) {
  Machine machine = hockney_machine(0, 1);
  machine.network = {
      .shape = NetworkShape::dragonfly, .link = Curve::line(0, 1), .dragonfly = shape};
  return machine;
}

double time_of_shift(const Machine& machine, Rank nodes, Rank distance) {
  Schedule schedule{problem_of(Collective::alltoall, nodes, 1)};
  schedule.then(shift_steps(
      nodes, 1, [=](std::int64_t) { return distance; },
      [](std::int64_t, Rank) {
        return Range{0, 1};
      }));
  return simulate(machine, Model::alpha_beta, schedule).slowest_us;
}

TEST_CASE(
    "under minimal routing a dragonfly takes as long as its busiest cable, and its longest route") {
  Dice dice(14);
  int crowded = 0;
  for (int trial = 0; trial < 200; ++trial) {
    Dragonfly shape{
        dice.between(1, 4), dice.between(1, 5),
        dice.between(1, 3), std::nullopt,
        Routing::minimal,   dice.chance(0.5) ? Allocation::packed : Allocation::scattered};
    shape.groups = dice.between(2, static_cast<int>(shape.most_groups()));
    const Rank nodes =
        dice.between(2, *shape.groups * shape.switches_per_group * shape.nodes_per_switch);
    const Rank distance = dice.between(1, nodes - 1);
    WiredDragonfly wired(shape);
    int most_hops = 0;
    for (Rank node = 0; node < nodes; ++node)
      most_hops = std::max(most_hops, wired.send_minimally(node, (node + distance) % nodes));
    INFO("trial ", trial);
    Machine machine = machine_with(shape);
    CHECK(time_of_shift(machine, nodes, distance) == doctest::Approx(wired.busiest_load()));
    machine.network.link = {};
    machine.network.hop_us = 10;
    CHECK(time_of_shift(machine, nodes, distance) == doctest::Approx(1 + 10 * most_hops));
    crowded += wired.busiest_load() > 1 ? 1 : 0;
  }
  CHECK(crowded > 100);
}

TEST_CASE("adaptive routing spreads a dragonfly's worst shift over all global links") {
  for (const Allocation allocation : {Allocation::packed, Allocation::scattered}) {
    Dragonfly shape{4, 8, 4, 33, Routing::adaptive, allocation};
    constexpr Rank nodes = 33 * 32;
    const Rank next_group = allocation == Allocation::packed ? 32 : 1;
    WiredDragonfly wired(shape);
    for (Rank node = 0; node < nodes; ++node)
      wired.send_through_all_groups(node, (node + next_group) % nodes);
    // The links' loads differ by one share in 64, and the model takes their mean.
    CHECK(time_of_shift(machine_with(shape), nodes, next_group) ==
          doctest::Approx(wired.busiest_load()).epsilon(0.02).scale(0));
    shape.routing = Routing::minimal;
    CHECK(time_of_shift(machine_with(shape), nodes, next_group) == doctest::Approx(32));
  }
}

TEST_CASE("a dragonfly refuses a job that it cannot hold") {
  CHECK_THROWS_WITH(time_of_shift(machine_with({2, 2, 1}), 13, 1),
                    "this dragonfly holds 12 nodes, and the job needs 13");
}

TEST_CASE("a node's rate grows with the NICs that its ranks use, and one message uses one") {
  Machine machine = hockney_machine(0, 1);
  machine.levels.push_back({.name = intra_socket, .alpha_beta = Curve::line(0, 0)});
  machine.node.link = Curve::line(0, 1);
  Problem problem = problem_of(Collective::allreduce, 16, 100);
  problem.layout.ranks_per_node = 8;
  for (const auto& [nics, sharers] : {std::pair(1, 8), {2, 4}, {3, 3}, {8, 1}, {16, 1}}) {
    machine.node.nics = nics;
    CHECK(simulate(machine, Model::alpha_beta, build_schedule(problem, "recursive_doubling"))
              .slowest_us == doctest::Approx(100 * sharers));
  }
}

TEST_CASE("a reduction in a torus reaches its farthest node and comes back") {
  Machine machine = preset_machine("hdr");
  add_in_network_preset(machine, "sharp-v2");
  const Schedule schedule =
      build_schedule(problem_of(Collective::barrier, 512, 0), "innetwork_node");
  const double without_us = simulate(machine, Model::sendrecv, schedule).slowest_us;
  machine.network = {.shape = NetworkShape::torus, .torus_shapes = {{8, 8, 8}}, .hop_us = 1};
  CHECK(simulate(machine, Model::sendrecv, schedule).slowest_us ==
        doctest::Approx(without_us + 2 * (4 + 4 + 4 - 1)));
}

}  // namespace
}  // namespace collcast::testing
