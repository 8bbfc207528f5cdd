// Laws that hold for fitted machines, with noisy timings and under random changes.
#include <doctest/doctest.h>

#include "advice/applications/whatif.hpp"
#include "advice/diagnosis/diagnosis.hpp"
#include "advice/selection/judgement.hpp"
#include "fit/validate.hpp"
#include "models/files/machine_file.hpp"
#include "tests/support/timings.hpp"

namespace collcast::testing {
namespace {

struct Named {
  Collective collective;
  const char* algorithm;
  bool is_timed;
};
constexpr auto fixed_algorithms =
    std::to_array<Named>({{Collective::allreduce, "ring", true},
                          {Collective::allreduce, "recursive_doubling", true},
                          {Collective::allreduce, "rabenseifner", false},
                          {Collective::bcast, "binomial", true},
                          {Collective::bcast, "knomial", false},
                          {Collective::alltoall, "pairwise", true},
                          {Collective::alltoall, "linear", false},
                          {Collective::allgather, "ring", false}});
constexpr Bytes largest_timed_bytes = mebibyte;

/// Each algorithm is off its physics by a factor of its own, and each timing by some more.
std::vector<Measurement> noisy_timings(Dice& dice) {
  const Machine truth = random_machine(dice, true);
  std::vector<Measurement> rows;
  const auto add = [&](Measurement row, const Request& request, double factor) {
    row.time_us =
        predict(truth, request).forecasts.at(0).time_us * factor * std::exp(dice.normal(0.04));
    row.library = "Open MPI 4.1.4";
    rows.push_back(row);
  };
  for (Bytes bytes = 1; bytes <= largest_timed_bytes; bytes *= 2) {
    add({.kind = Collective::pingpong, .bytes = bytes, .level = inter_node},
        {.collective = Collective::pingpong, .bytes = bytes}, 1);
  }
  for (const auto& [collective, algorithm, is_timed] : fixed_algorithms) {
    const double factor = dice.log_uniform(0.85, 2.5);
    for (const auto& [ranks, ppn] : {std::pair(4, 1), {8, 1}, {16, 2}}) {
      for (Bytes bytes = 256; is_timed && bytes <= largest_timed_bytes; bytes *= 8) {
        add({.kind = collective,
             .bytes = bytes,
             .ranks = ranks,
             .ranks_per_node = ppn,
             .algorithm = algorithm},
            {collective, ranks, ppn, bytes, algorithm}, factor);
      }
    }
  }
  return rows;
}

const Machine& fitted_machine(Dice& dice) {
  static const std::array<Machine, 3> machines = [] {
    Dice own(25);
    std::array<Machine, 3> fitted;
    for (Machine& machine : fitted) machine = fit_rows(noisy_timings(own)).machine;
    return fitted;
  }();
  return machines.at(dice.between(0, machines.size() - 1));
}

Request random_request(Dice& dice) {
  const Named& named = fixed_algorithms.at(dice.between(0, fixed_algorithms.size() - 1));
  const Rank ppn = 1 << dice.between(0, 2);
  const Rank nodes = dice.chance(0.6) ? 1 << dice.between(1, 3) : dice.between(2, 12);
  const Bytes bytes = dice.chance(0.4) ? Bytes{256} << 3 * dice.between(0, 4)
                                       : 8 * static_cast<Bytes>(dice.log_uniform(64, 1e6));
  return {named.collective, nodes * ppn, ppn, bytes, named.algorithm};
}

Machine changed(Machine machine, const Change& change) {
  change.apply_to(machine);
  return machine;
}

Machine randomly_changed(Dice& dice) {
  Change change;
  if (dice.chance(0.4)) change.latency_scale = dice.log_uniform(0.1, 10);
  if (dice.chance(0.4)) change.bandwidth_scale = dice.log_uniform(0.1, 10);
  if (dice.chance(0.3)) change.nic_gbytes = dice.log_uniform(1, 100);
  if (dice.chance(0.3)) change.nics = dice.between(1, 4);
  if (dice.chance(0.2)) change.switches = preset_switches("sharp-v2");
  return changed(fitted_machine(dice), change);
}

double time_on(const Machine& machine, const Request& request) {
  return predict(machine, request).forecasts.at(0).time_us;
}

std::string in_words(const Request& call) {
  return name_of(call.collective) + " " + call.algorithm + " of " + std::to_string(call.bytes) +
         " B on " + std::to_string(call.ranks) + " ranks, " + std::to_string(call.ppn) +
         " to a node";
}

/// Twice the 1% by which a fast path may differ from the reference simulator.
constexpr double engine_tolerance = 1.02;

TEST_CASE("no forecast beats one message, or the wire") {
  Dice dice(1);
  for (int trial = 0; trial < 400; ++trial) {
    const Machine machine = randomly_changed(dice);
    const Request call = random_request(dice);
    INFO(in_words(call));
    const Forecast forecast = predict(machine, call).forecasts.at(0);
    const double empty_us =
        message_cost(machine, Model::sendrecv, machine.level_or_nearest(inter_node), 0).one_way_us;
    CHECK(empty_us > 0);
    CHECK(forecast.time_us >= empty_us);
    CHECK(forecast.low_us > 0);
    CHECK(time_on(machine, {.collective = Collective::pingpong, .bytes = call.bytes / 64}) > 0);
    // Every byte of one rank's buffer must enter or leave its node.
    const double blocks = is_sized_per_block(call.collective) ? call.ranks - call.ppn : 1;
    const HostLink link = host_link(machine, Model::sendrecv);
    CHECK(forecast.time_us * engine_tolerance >= blocks * static_cast<double>(call.bytes) *
                                                     link.node_per_byte_us /
                                                     std::min(link.nics, call.ppn));
  }
}

TEST_CASE("links X times as fast never slow an algorithm, and gain at most X") {
  Dice dice(2);
  for (int trial = 0; trial < 400; ++trial) {
    const Machine machine = randomly_changed(dice);
    const Request call = random_request(dice);
    const double factor = dice.log_uniform(1.01, 10);
    const int kind = dice.between(0, 2);
    const Change change = kind == 0   ? Change{.bandwidth_scale = factor}
                          : kind == 1 ? Change{.latency_scale = 1 / factor}
                                      : Change{.nics = 2 * machine.node.nics};
    INFO(in_words(call), ", change ", kind, " by ", factor);
    const double gain = time_on(machine, call) / time_on(changed(machine, change), call);
    CHECK(gain * engine_tolerance >= 1);
    CHECK(gain <= engine_tolerance * (kind == 2 ? 2 : factor));
  }
}

TEST_CASE("a taper of X costs at most X") {
  Dice dice(3);
  for (int trial = 0; trial < 200; ++trial) {
    const bool has_gpus = trial % 4 == 0;
    const Machine machine =
        changed(has_gpus ? preset_machine("h100") : randomly_changed(dice), {.fat_tree_radix = 8});
    Request call = random_request(dice);
    call.ranks = call.ppn * dice.between(8, 24);
    if (has_gpus) call.algorithm = default_algorithm;
    const double taper = dice.log_uniform(1.01, 4);
    INFO(in_words(call), ", taper ", taper);
    CHECK(time_on(changed(machine, {.oversubscription = taper}), call) <=
          engine_tolerance * taper * time_on(machine, call));
  }
}

TEST_CASE("time jumps with size only where the physics does") {
  Dice dice(4);
  for (int trial = 0; trial < 400; ++trial) {
    const Machine machine = randomly_changed(dice);
    Request call = random_request(dice);
    // The edges of what was timed are where a correction changes its source.
    call.bytes = Bytes{2048} << 3 * dice.between(0, 3);
    Request next = call;
    next.bytes += dice.chance(0.5) ? 8 : -8;
    INFO(in_words(next));
    const auto correction = [&](const Request& request) {
      const Forecast forecast = predict(machine, request).forecasts.at(0);
      return std::pair(forecast.time_us, forecast.time_us - forecast.breakdown.correction_us);
    };
    const auto [time_us, physics_us] = correction(call);
    const auto [next_us, next_physics_us] = correction(next);
    CHECK(std::abs(std::log(next_us / time_us)) <=
          std::abs(std::log(next_physics_us / physics_us)) + 0.03);
  }
}

TEST_CASE("a change of nothing changes nothing, and a changed machine survives its file") {
  Dice dice(5);
  for (int trial = 0; trial < 20; ++trial) {
    const Machine& machine = fitted_machine(dice);
    const Request call = random_request(dice);
    INFO(in_words(call));
    const Forecast before = predict(machine, call).forecasts.at(0);
    const Change nothing{.nics = machine.node.nics, .switches = preset_switches("sharp-v2")};
    const Forecast after = predict(changed(machine, nothing), call).forecasts.at(0);
    CHECK(after.time_us == before.time_us);
    CHECK(after.high_us == before.high_us);
    CHECK(after.basis == before.basis);
    CHECK(ratio_across_machines(before, after).deviation < 1e-4);
    const Machine other = randomly_changed(dice);
    CHECK(time_on(parse_machine(machine_to_text(other), "copy"), call) ==
          doctest::Approx(time_on(other, call)).epsilon(1e-9));
  }
}

TEST_CASE("every command gives one number for one call") {
  Dice dice(6);
  for (int trial = 0; trial < 20; ++trial) {
    const Machine machine = randomly_changed(dice);
    Request call = random_request(dice);
    call.algorithm = default_algorithm;
    INFO(in_words(call));
    const double predicted_us = time_on(machine, call);
    const MeasurementSet log{.measurements = {{.kind = call.collective,
                                               .bytes = call.bytes,
                                               .time_us = 100,
                                               .ranks = call.ranks,
                                               .ranks_per_node = call.ppn}}};
    CHECK(validate(machine, log).comparisons.at(0).forecast.time_us == predicted_us);
    const Forecaster forecaster(machine);
    CHECK(Judge(forecaster, forecaster.problem_for(call)).of({}).default_us == predicted_us);
    CHECK(diagnose(log, {.machine = &machine}).verdicts.at(0).expected_us == predicted_us);
    const Profile profile{.entries = {{.collective = call.collective,
                                       .bytes = call.bytes,
                                       .ranks = call.ranks,
                                       .ranks_per_node = call.ppn,
                                       .calls = 1e6}}};
    const WhatIf faster = what_if(machine, profile, {.bandwidth_scale = 3});
    CHECK(faster.calls.at(0).network_s == doctest::Approx(predicted_us));
    CHECK(faster.calls.at(0).after_s ==
          doctest::Approx(time_on(changed(machine, {.bandwidth_scale = 3}), call)));
  }
}

TEST_CASE("a timing that is quicker than the wire is left out") {
  Dice dice(7);
  std::vector<Measurement> rows = Campaign{.ranks = {8}, .algorithms = {"ring"}}.rows(dice);
  const Measurement true_row = rows.at(5);
  rows[5].time_us /= 1000;
  const FitResult result = fit_rows(rows);
  CHECK(mentions(result.warnings, "quicker than the links allow"));
  CHECK(time_on(result.machine, {.ranks = 8, .bytes = true_row.bytes, .algorithm = "ring"}) ==
        doctest::Approx(true_row.time_us).epsilon(0.15));
}

TEST_CASE("no preset outruns its line, and SHARP gains on them what was published") {
  for (const auto& [name, gigabits] : {std::pair("edr", 100),
                                       {"hdr", 200},
                                       {"ndr", 400},
                                       {"slingshot", 100},
                                       {"ethernet-100g", 100},
                                       {"ethernet-10g", 10},
                                       {"generic", 100}}) {
    CAPTURE(name);
    CHECK(time_on(preset_machine(name),
                  {.collective = Collective::pingpong, .bytes = 1024 * mebibyte}) >=
          8e-3 * 1024 * mebibyte / gigabits);
  }
  for (const auto& [name, switches] :
       {std::pair("edr", "sharp-v2"), {"hdr", "sharp-v2"}, {"ndr", "sharp-v3"}}) {
    const Machine machine = changed(preset_machine(name), {.switches = preset_switches(switches)});
    for (const Bytes bytes : {mebibyte, 16 * mebibyte, 256 * mebibyte}) {
      const std::vector<Forecast> all = predict(machine, {.ranks = 64, .bytes = bytes}).forecasts;
      const auto on_hosts = std::ranges::find_if(
          all, [](const Forecast& each) { return !each.algorithm.starts_with("innetwork"); });
      INFO(std::string(name), " at ", bytes);
      CHECK(on_hosts->time_us / all[0].time_us > 2);
      CHECK(on_hosts->time_us / all[0].time_us < 5);
    }
  }
}

}  // namespace
}  // namespace collcast::testing
