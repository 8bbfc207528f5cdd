#pragma once

#include <cmath>
#include <random>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/timing/timing.hpp"
#include "models/machine.hpp"

namespace collcast::testing {

inline Machine hockney_machine(double alpha_us, double beta_us, double gamma_us = 0) {
  return {{.levels = {{.name = inter_node, .alpha_beta = Curve::line(alpha_us, beta_us)}},
           .node = {.reductions = {{.time = Curve::line(0, gamma_us)}}}}};
}

/// In LogGOPSim's units and with its defaults.
struct LogGopsNs {
  double L = 2500, o = 1500, g = 1000, G = 6, O = 0;
  Bytes S = 65535;
};

inline Machine loggp_machine(const LogGopsNs& ns, bool receiver_holds_cpu = false) {
  return {{.levels = {{.name = inter_node,
                       .eager_limit_bytes = ns.S,
                       .loggp = {{0, ns.L / 1e3, ns.o / 1e3, ns.g / 1e3, ns.G / 1e3, ns.O / 1e3}}}},
           .receiver_holds_cpu = receiver_holds_cpu}};
}

inline Problem problem_of(Collective collective, Rank ranks, Bytes bytes,
                          Datatype datatype = Datatype::int8) {
  Problem problem{{.collective = collective, .layout = {.ranks = ranks}}};
  problem.set_bytes(bytes, datatype);
  return problem;
}

/// The time that a timing's sensitivities add up to.
inline double sum_of_terms(const Machine& machine, const Timing& timing, Statistic statistic) {
  double sum_us = 0;
  for (const Sensitivity& each : timing.sensitivities)
    sum_us += each.weight(statistic) * term_us(machine, machine.best_model(), each.term);
  return sum_us;
}

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int between(int low, int high) { return std::uniform_int_distribution(low, high)(engine_); }
  bool chance(double probability) { return std::bernoulli_distribution(probability)(engine_); }
  double normal(double deviation) { return deviation * std::normal_distribution()(engine_); }
  double log_uniform(double low, double high) {
    return std::exp(std::uniform_real_distribution(std::log(low), std::log(high))(engine_));
  }

 private:
  std::mt19937 engine_;
};

/// A level with an eager and a rendezvous protocol.
inline Level random_level(Dice& dice, const char* name, double latency_us, double per_byte_us) {
  const auto limit = static_cast<Bytes>(dice.log_uniform(256, 65536));
  const double alpha = latency_us * dice.log_uniform(0.5, 2);
  const double beta = per_byte_us * dice.log_uniform(0.5, 2);
  const auto curve = [&](double eager_fixed, double eager_slope, double fixed, double slope) {
    return Curve{
        {{0, eager_fixed * alpha, eager_slope * beta}, {limit + 1, fixed * alpha, slope * beta}}};
  };
  const double duplex = dice.log_uniform(1, 1.8);
  const Curve gap = curve(dice.log_uniform(0.1, 0.8), dice.log_uniform(0.8, 2.5), 1, 1);
  return {.name = name,
          .eager_limit_bytes = limit,
          .sendrecv = SendRecv{
              curve(1, 2, 3, 1), curve(1.1, 2 * duplex, 3.3, duplex), curve(1.1, 2 * duplex, 4, 2),
              curve(0.2, 0.5, 2.5, dice.log_uniform(0.3, 1)), curve(0.2, 0.5, 2, 1), gap, gap}};
}

inline Machine random_machine(Dice& dice, bool with_sharing) {
  Machine machine{
      {.levels = {random_level(dice, intra_socket, 0.2, 5e-5),
                  random_level(dice, inter_socket, 0.5, 1e-4),
                  random_level(dice, inter_node, 1.5, 1e-4)},
       .node = {.reductions = {{.time = Curve::line(0.01, dice.log_uniform(1e-5, 2e-4))}},
                .copy = Curve::line(0, 3e-5),
                .first_touch = Curve::line(0.02, 1e-4)}}};
  SendRecv& near = machine.levels[0].sendrecv.value();
  near.fresh_one_way = Curve::line(0, 1e-5);
  near.fresh_two_way = Curve::line(0, 2e-5);
  if (dice.chance(0.3)) machine.network = {.shape = NetworkShape::graded, .hop_us = 0.1};
  if (dice.chance(0.15))
    machine.network = {.shape = NetworkShape::fat_tree, .radix = 8, .hop_us = 0.1};
  if (with_sharing) {
    machine.node.link = Curve::line(0.01, dice.log_uniform(3e-5, 2e-4));
    machine.node.memory = Curve::line(0, dice.log_uniform(3e-6, 3e-5));
  }
  return machine;
}

/// Gives the machine a network of any shape, whose links are as fast as a node's, and names it.
inline std::string randomise_network(Dice& dice, Machine& machine) {
  Network& network = machine.network;
  network = {.shape = NetworkShape::graded, .hop_us = 0.05};
  const int kind = dice.between(0, 4);
  if (kind <= 1) return "graded";
  network.link = machine.node.link;
  if (kind == 2) {
    network.shape = NetworkShape::fat_tree;
    network.radix = 8 * dice.between(1, 5);
    network.oversubscription = dice.between(2, 4);
    return "fat tree of " + std::to_string(network.radix) + " ports";
  }
  if (kind == 3) {
    const Rank size = 4 * dice.between(1, 4);
    network.shape = NetworkShape::dragonfly;
    network.dragonfly = {size,
                         2 * size,
                         16,
                         std::nullopt,
                         dice.chance(0.5) ? Routing::minimal : Routing::adaptive,
                         dice.chance(0.5) ? Allocation::packed : Allocation::scattered};
    return "dragonfly of " + std::to_string(size) + ", " + name_of(network.dragonfly.routing) +
           ", " + name_of(network.dragonfly.allocation);
  }
  network.shape = NetworkShape::torus;
  network.torus_shapes = {{dice.between(2, 8), dice.between(2, 8), 2}};
  return "torus from " + std::to_string(network.torus_shapes[0][0]) + "x" +
         std::to_string(network.torus_shapes[0][1]) + "x2";
}

/// A random call that `algorithm` can serve.
inline Problem random_problem(Dice& dice, const Algorithm& algorithm, Rank most_ranks,
                              double most_count) {
  Problem problem{{.collective = algorithm.collective}};
  const Rank ranks =
      dice.chance(0.3) ? 1 << dice.between(1, std::ilogb(most_ranks)) : dice.between(1, most_ranks);
  problem.layout = {.ranks = algorithm.is(Algorithm::two_ranks) ? 2 : ranks};
  if (dice.chance(0.6)) {
    problem.layout.ranks_per_node =
        std::min(problem.ranks(), dice.chance(0.5) ? 1 << dice.between(1, 3) : dice.between(2, 9));
    problem.layout.ranks_per_socket = dice.between(0, problem.layout.ranks_per_node);
    problem.layout.placement = dice.chance(0.25) ? Placement::cyclic : Placement::block;
  }
  problem.count = algorithm.collective == Collective::barrier
                      ? 0
                      : static_cast<Elements>(dice.log_uniform(1, most_count));
  problem.root = dice.chance(0.5) ? dice.between(0, problem.ranks() - 1) : 0;
  if (dice.chance(0.5)) {
    problem.segment_bytes =
        static_cast<Bytes>(static_cast<double>(problem.bytes()) / dice.log_uniform(1, 60));
  }
  if (dice.chance(0.5)) problem.fanout = dice.between(0, 6);
  return problem;
}

}  // namespace collcast::testing
