#include "advice/applications/replay/replay.hpp"

#include <doctest/doctest.h>

#include <random>
#include <sstream>

#include "collectives/forecast/forecaster.hpp"
#include "data/presets.hpp"
#include "models/files/trace_file.hpp"

namespace collcast {
namespace {

using Events = std::vector<TraceEvent>;

/// Each rank has a node of its own.
Trace trace_with(const std::vector<Events>& ranks) {
  Trace trace{"run.trace"};
  for (const Events& events : ranks) {
    std::string content;
    for (const TraceEvent& event : events) append_event(content, event);
    append_event(content, {.call = TracedCall::finalize});
    trace.ranks.push_back({"node" + std::to_string(trace.ranks.size())});
    append_block(trace.ranks.back().blocks, content);
  }
  return trace;
}

const Machine& replay_machine() {
  static const Machine machine = preset_machine("hdr");
  return machine;
}

Replay replayed(const Trace& trace, const Scenario& scenario = {}, bool finds_tolerances = false) {
  return replay(trace, {replay_machine(), scenario, {.finds_tolerances = finds_tolerances}});
}

TEST_CASE("a run of one collective takes what predict says") {
  const Forecaster forecaster(replay_machine());
  for (const TracedCall call : {TracedCall::allreduce, TracedCall::bcast, TracedCall::allgather}) {
    for (const Bytes bytes : {Bytes{64}, mebibyte}) {
      const TraceEvent event{
          .call = call, .bytes = bytes, .datatype = static_cast<int>(Datatype::float64)};
      const Problem problem = forecaster.problem_for(
          {.collective = static_cast<Collective>(call), .ranks = 8, .bytes = bytes});
      CHECK(replayed(trace_with(std::vector(8, Events{event}))).replayed_us ==
            doctest::Approx(forecaster.time_us(problem, {})).epsilon(0.02));
    }
  }
}

TEST_CASE("a long message does not move while its receiver computes, and a short one does") {
  const auto beyond_computing_us = [](Bytes bytes) {
    const Trace trace =
        trace_with({{{.call = TracedCall::send, .peer = 1, .bytes = bytes}},
                    {{.call = TracedCall::receive, .computing_ns = 100'000'000, .bytes = bytes}}});
    return replayed(trace).replayed_us - 100'000;
  };
  const double wire_us = 64.0 * mebibyte / 25'000;
  CHECK(beyond_computing_us(64 * mebibyte) > wire_us);
  CHECK(beyond_computing_us(8) < 1);
}

TEST_CASE("a broadcast takes no longer if its first receiver comes a moment late") {
  const auto run_us = [](std::int64_t late_ns) {
    std::vector ranks(6, Events{{.call = TracedCall::bcast, .bytes = 128 * kibibyte}});
    ranks[1][0].computing_ns = late_ns;
    return replayed(trace_with(ranks)).replayed_us;
  };
  CHECK(run_us(1000) <= run_us(0) + 1.001);
}

TEST_CASE("a run is as much slower as its tolerances say") {
  const Events steps(20,
                     {.call = TracedCall::allreduce, .computing_ns = 200'000, .bytes = mebibyte});
  const Trace trace = trace_with(std::vector(2, steps));
  const Replay result = replayed(trace, {}, true);
  for (std::size_t index = 0; index < tolerated_slowdowns.size(); ++index) {
    const double scale = 1 / result.byte_time_factors.at(index).value_or(1);
    CHECK(replayed(trace, {.bandwidth_scale = scale}).run_us / result.run_us ==
          doctest::Approx(1 + tolerated_slowdowns.at(index)).epsilon(0.002));
  }
}

TEST_CASE("events that do not match up are named") {
  const TraceEvent barrier{.call = TracedCall::barrier};
  CHECK_THROWS_WITH(replayed(trace_with({{barrier}, {barrier, {.call = TracedCall::receive}}})),
                    doctest::Contains("rank 1, event 2"));
  CHECK_THROWS_WITH(replayed(trace_with({{barrier}, {{.call = TracedCall::bcast}}})),
                    doctest::Contains("does not match event 1 of rank"));
}

TEST_CASE("any events are stored whole, and are replayed or refused") {
  int replays = 0;
  for (unsigned round = 0; round < 400; ++round) {
    std::mt19937 dice(round);
    const auto below = [&](std::size_t end) { return static_cast<std::int64_t>(dice() % end); };
    Events events;
    for (std::int64_t count = 1 + below(3); count > 0; --count) {
      events.push_back({.call = static_cast<TracedCall>(below(traced_calls - 1)),
                        .computing_ns = below(5000),
                        .flags = below(4),
                        .peer = below(3),
                        .bytes = below(3) << below(22)});
      if (events.back().call == TracedCall::wait) events.back().first_list = {1};
    }
    std::vector ranks(3, events);
    if (round % 3 == 0) ranks[below(3)].pop_back();
    const Trace trace = trace_with(ranks);
    std::istringstream stored(trace_to_bytes(trace));
    CHECK(parse_trace(stored, "run.trace").ranks[2].blocks == trace.ranks[2].blocks);
    try {
      const Replay result = replayed(trace);
      CHECK(result.run_low_us <= result.run_high_us);
      ++replays;
    } catch (const Error& error) {
      CHECK(std::string_view(error.what()).starts_with("run.trace"));
    }
  }
  CHECK(replays > 100);
}

}  // namespace
}  // namespace collcast
