#include <doctest/doctest.h>

#include <map>
#include <utility>

#include "collectives/schedule/programs.hpp"
#include "collectives/timing/timing.hpp"
#include "collectives/timing/topology.hpp"
#include "data/presets.hpp"
#include "models/change.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

struct RandomCall {
  Machine machine;
  Model model;
  Problem problem;
  std::string algorithm;

  [[nodiscard]] Schedule schedule() const { return build_schedule(problem, algorithm); }
  [[nodiscard]] double time_us() const {
    return evaluate(machine, model, schedule(), {.sensitivities = false})
        .value_or(Timing{})
        .slowest_us;
  }
};

/// Every algorithm under every model, with the presets, switches and networks taken at random.
void for_random_calls(unsigned seed, const std::function<void(const RandomCall&)>& check) {
  std::vector<Machine> presets;
  for (const std::string& name : machine_presets()) {
    if (const Machine machine = preset_machine(name); !machine.node.gpu) presets.push_back(machine);
  }
  std::vector<InNetwork> devices;
  for (const std::string& name : in_network_presets()) {
    Machine machine = presets[0];
    add_in_network_preset(machine, name);
    devices.push_back(machine.in_network.value_or(InNetwork{}));
  }
  Dice dice(seed);
  for (const Algorithm& algorithm : catalogue()) {
    for (const Model model : all_models) {
      RandomCall call{presets[dice.between(0, static_cast<int>(presets.size()) - 1)], model,
                      random_problem(dice, algorithm, 40, 1e6), algorithm.name};
      if (algorithm.objection_to(call.problem)) continue;
      call.machine.in_network = devices[dice.between(0, static_cast<int>(devices.size()) - 1)];
      call.machine.node.nics = dice.between(1, 2);
      const std::string network = randomise_network(dice, call.machine);
      INFO(name_of(algorithm.collective), " ", algorithm.name, " by ", name_of(model), " on ",
           call.machine.name, ", ", network, ": ", call.problem.ranks(), " ranks, ",
           call.problem.layout.ranks_per_node, " a node, ", call.problem.bytes(), " B");
      check(call);
    }
  }
}

/// The least time in which a node's NICs, or one link of the network, can carry their messages.
double busiest_link_us(const RandomCall& call) {
  const Machine& machine = call.machine;
  const Schedule schedule = call.schedule();
  const Layout& layout = schedule.problem.layout;
  const Topology topology(machine, layout);
  const auto level = static_cast<std::uint32_t>(machine.level_or_nearest(inter_node));
  std::map<std::pair<Rank, bool>, double> node_us;
  std::map<std::size_t, double> link_us;
  std::vector<Use> uses;
  Rank from = 0;
  for (const Program& program : all_programs(schedule)) {
    for (const Operation& send : program) {
      const bool is_offloaded = std::max(from, send.peer) >= layout.ranks;
      if (send.type != Operation::Type::send ||
          (!is_offloaded && layout.node_of(from) == layout.node_of(send.peer)))
        continue;
      const Bytes bytes = send.range.count * width_of(schedule.problem.datatype);
      const auto work_us = [&](TermKind kind) {
        // A stream to a switch has none of the fixed costs of a message.
        const Bytes priced = is_offloaded ? max_bytes : bytes;
        const double us =
            term_us(machine, call.model, {.kind = kind, .level = level, .bytes = priced});
        return is_offloaded ? us * static_cast<double>(bytes) / max_bytes : us;
      };
      const double nic_us = work_us(TermKind::node_link) / machine.node.nics;
      if (from < layout.ranks) node_us[{layout.node_of(from), true}] += nic_us;
      if (send.peer < layout.ranks) node_us[{layout.node_of(send.peer), false}] += nic_us;
      topology.route(from, send.peer, false, uses);
      for (const Use& use : uses) {
        if (use.resource == Resource::network_link)
          link_us[use.id] += use.share * work_us(TermKind::network_link);
      }
    }
    ++from;
  }
  double most_us = 0;
  for (const auto& entry : node_us) most_us = std::max(most_us, entry.second);
  for (const auto& entry : link_us) most_us = std::max(most_us, entry.second);
  return most_us;
}

/// The longest chain of messages that each wait for the one before, if each were sent alone.
double longest_chain_us(const RandomCall& call) {
  const Schedule schedule = call.schedule();
  const Topology topology(call.machine, schedule.problem.layout);
  const MatchedPrograms matched = match_messages(all_programs(schedule));
  std::vector<std::optional<double>> arrivals_us(matched.messages);
  std::vector<double> clocks_us(matched.programs.size());
  std::vector<std::size_t> next(matched.programs.size());
  const auto transit_us = [&](Rank from, const Operation& send) {
    if (send.peer >= schedule.problem.ranks()) return 0.0;
    if (from >= schedule.problem.ranks()) return host_link(call.machine, call.model).latency_us;
    const Bytes bytes = send.range.count * width_of(schedule.problem.datatype);
    return message_cost(call.machine, call.model, topology.level_and_hops(from, send.peer).first,
                        bytes)
               .one_way_us +
           topology.extra_hops(from, send.peer) * call.machine.network.hop_us;
  };
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (Rank rank = 0; rank < schedule.endpoints(); ++rank) {
      for (; next[rank] < matched.programs[rank].size(); ++next[rank], has_moved = true) {
        const Operation& operation = matched.programs[rank][next[rank]];
        if (operation.peer == nobody) continue;
        std::optional<double>& arrival_us = arrivals_us[matched.message_of[rank][next[rank]]];
        if (operation.type == Operation::Type::send)
          arrival_us = clocks_us[rank] + transit_us(rank, operation);
        if (operation.type != Operation::Type::wait) continue;
        if (!arrival_us) break;
        clocks_us[rank] = std::max(clocks_us[rank], *arrival_us);
      }
    }
  }
  return std::ranges::max(clocks_us);
}

/// Shares of a resource are kept in single precision.
constexpr double share_rounding = 1e-5;

TEST_CASE("no forecast beats the bytes on its busiest link, nor its longest chain of messages") {
  int near_the_link = 0;
  int near_the_chain = 0;
  for_random_calls(1, [&](const RandomCall& call) {
    const double time_us = call.time_us() * (1 + share_rounding);
    const double link_us = busiest_link_us(call);
    const double chain_us = longest_chain_us(call);
    CHECK(time_us >= link_us);
    CHECK(time_us >= chain_us);
    near_the_link += link_us > time_us / 2 ? 1 : 0;
    near_the_chain += chain_us > time_us / 2 ? 1 : 0;
  });
  CHECK(near_the_link > 10);
  CHECK(near_the_chain > 20);
}

TEST_CASE("a faster link or a lower latency never makes a call slower") {
  for_random_calls(2, [](const RandomCall& call) {
    // A message that reaches a shared link sooner can hold up one that matters more.
    const double time_us =
        call.time_us() * (1 + (call.machine.network.has_links() ? 2e-3 : share_rounding));
    for (const auto& [latency, per_byte] : {std::pair(0.5, 1.0), {1.0, 0.5}}) {
      RandomCall better = call;
      Change{.latency_scale = latency, .bandwidth_scale = 1 / per_byte}.apply_to(better.machine);
      CHECK(better.time_us() <= time_us);
    }
  });
}

/// Each curve's first piece throughout, and every message eager or none.
void remove_protocol_switches(Machine& machine, bool is_eager) {
  for (Level& level : machine.levels) {
    level.eager_limit_bytes = is_eager ? max_bytes : -1;
    level.alpha_beta.segments.resize(1);
    level.loggp.resize(1);
    for (Curve* const curve : level.sendrecv.value().all()) curve->segments.resize(1);
  }
  machine.in_network.value().engines.resize(1);
}

TEST_CASE("a longer message is never quicker, except at a protocol switch or a fallback") {
  int compared = 0;
  for_random_calls(3, [&](RandomCall call) {
    remove_protocol_switches(call.machine, compared % 2 == 0);
    RandomCall longer = call;
    longer.problem.count *= 2;
    const Algorithm& entry =
        require_algorithm(call.problem.collective, call.algorithm, call.problem.library);
    // These choose the algorithms of their parts by size.
    if (entry.is(Algorithm::uses_defaults) || entry.is(Algorithm::composed) ||
        entry.name == default_algorithm || longer.schedule().algorithm != call.schedule().algorithm)
      return;
    CHECK(longer.time_us() * (1 + share_rounding) >= call.time_us());
    ++compared;
  });
  CHECK(compared > 150);
}

}  // namespace
}  // namespace collcast::testing
