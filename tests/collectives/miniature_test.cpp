#include "collectives/timing/miniature/miniature.hpp"

#include <doctest/doctest.h>

#include "data/presets.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

struct LargeCall {
  Collective collective;
  const char* algorithm;
  Rank nodes;
  Rank per_node;
  Bytes bytes;
  Bytes segment_bytes = 0;

  [[nodiscard]] Schedule schedule() const {
    Problem problem = problem_of(collective, nodes * per_node, bytes);
    problem.layout.ranks_per_node = per_node;
    problem.segment_bytes = segment_bytes;
    return build_schedule(problem, algorithm);
  }
};

/// With a tenth of the usual budget, so that the reference is quick.
void check_miniature(const Machine& machine, const LargeCall& call) {
  INFO(name_of(call.collective), " ", std::string(call.algorithm));
  const Model model = machine.best_model();
  const Timing small =
      simulate_in_miniature(machine, model, call.schedule(), 3000).value_or(Timing{});
  const Timing whole = simulate(machine, model, call.schedule());
  CHECK(small.method == Method::estimate);
  CHECK(small.slowest_us == doctest::Approx(whole.slowest_us).epsilon(0.05).scale(0));
  CHECK(small.mean_us == doctest::Approx(whole.mean_us).epsilon(0.05).scale(0));
  CHECK(sum_of_terms(machine, small, Statistic::max) ==
        doctest::Approx(small.slowest_us).epsilon(1e-3));
  CHECK(sum_of_terms(machine, small, Statistic::mean) ==
        doctest::Approx(small.mean_us).epsilon(1e-3));
}

TEST_CASE("each way of abridging a schedule is within 5% of the reference") {
  using enum Collective;
  Machine machine = preset_machine("hdr");
  add_in_network_preset(machine, "sharp-v2");
  for (const LargeCall& call :
       std::initializer_list<LargeCall>{{allreduce, "ring", 11, 12, 2 << 20},
                                        {allreduce, "recursive_doubling", 151, 12, 1 << 16},
                                        {allreduce, "double_binary_tree", 701, 6, 1 << 16},
                                        {allreduce, "multi_leader", 131, 8, 1 << 18},
                                        {allreduce, "innetwork_split", 301, 8, 1 << 18},
                                        {allreduce, "basic_linear", 1001, 6, 1 << 12},
                                        {reduce, "binomial", 1001, 12, 1 << 16},
                                        {reduce, "pipeline", 1001, 8, 1 << 12},
                                        {bcast, "binary_tree", 7, 6, 1 << 22, 1 << 13},
                                        {scatter, "binomial", 1001, 12, 1 << 10},
                                        {alltoall, "pairwise", 19, 8, 1 << 15},
                                        {alltoall, "linear", 19, 8, 1 << 12},
                                        {allgather, "sparbit", 19, 8, 1 << 12},
                                        {allgather, "neighbor", 23, 8, 1 << 15}})
    check_miniature(machine, call);
}

TEST_CASE("a sampled node feels the others' loads on the network's links") {
  Machine machine = preset_machine("hdr");
  const Curve link = machine.node.link;
  for (const Network& network : std::initializer_list<Network>{
           {.shape = NetworkShape::fat_tree, .radix = 16, .oversubscription = 3, .link = link},
           {.shape = NetworkShape::torus, .torus_shapes = {{16, 9}}, .link = link},
           {.shape = NetworkShape::dragonfly, .link = link, .dragonfly = {4, 4, 2}},
           {.shape = NetworkShape::dragonfly,
           .link = link,
           .dragonfly = {4, 4, 2, 9, Routing::minimal}}}) {
    INFO(name_of(network.shape));
    machine.network = network;
    const Schedule schedule =
        LargeCall{Collective::alltoall, "pairwise", 144, 1, 1 << 20}.schedule();
    const Timing small =
        simulate_in_miniature(machine, Model::sendrecv, schedule, 800).value_or(Timing{});
    const double whole_us = simulate(machine, Model::sendrecv, schedule).slowest_us;
    CHECK(small.slowest_us == doctest::Approx(whole_us).epsilon(0.15).scale(0));
    CHECK(whole_us > 1.3 * 143 * link.at(1 << 20));
  }
}

TEST_CASE("under the receiver rule, a miniature is within the bound that it states") {
  const Machine machine = loggp_machine({}, true);
  const Schedule schedule =
      LargeCall{Collective::allreduce, "recursive_doubling", 1500, 1, 1024}.schedule();
  const Timing small =
      simulate_in_miniature(machine, Model::loggp, schedule, 400).value_or(Timing{});
  CHECK(small.slowest_us == doctest::Approx(simulate(machine, Model::loggp, schedule).slowest_us)
                                .epsilon(std::min(0.5, small.error_bound) + 1e-9)
                                .scale(0));
}

TEST_CASE("one more node changes a long ring little") {
  const auto time_us = [machine = preset_machine("hdr")](Rank nodes) {
    const Schedule schedule =
        LargeCall{Collective::allreduce, "ring", nodes, 32, 1 << 20}.schedule();
    return evaluate(machine, Model::sendrecv, schedule).value().slowest_us;
  };
  CHECK(time_us(129) == doctest::Approx(time_us(128)).epsilon(0.02));
}

}  // namespace
}  // namespace collcast::testing
