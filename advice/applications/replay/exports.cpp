#include "advice/applications/replay/exports.hpp"

#include <fmt/format.h>

#include <cmath>

#include "advice/applications/replay/trace_source.hpp"
#include "collectives/timing/run/run_simulation.hpp"
#include "models/checksum.hpp"
#include "models/files/json.hpp"

namespace collcast {
namespace {

/// Perfetto's reader of JSON gives up not far beyond this.
constexpr std::int64_t most_timeline_events = 2'000'000;

/// Writes one rank as a graph, in which each operation names those that it must wait for.
class RankGoalWriter {
 public:
  RankGoalWriter(std::string& text, const RankPlaces& places)
      : out_(std::back_inserter(text)), places_(places) {}

  void write(const RankCall& call) {
    for (const Instruction& instruction : call.instructions) {
      if (instruction.verb != Verb::launch) {
        write(instruction, program_);
        continue;
      }
      const Launch& launch = call.launches[instruction.peer];
      if (launch.actor >= places_.layout.ranks)
        throw Error("GOAL has no reducing switches; leave out --in-network");
      Sequence collective{program_.before, launch.channel};
      for (const Instruction& each : *launch.routine) write(each, collective);
      program_.ends_of[instruction.handle] = std::move(collective.before);
    }
  }

 private:
  using Verb = Instruction::Verb;
  struct Need {
    std::size_t label;
    bool only_started;
  };
  struct Sequence {
    std::vector<Need> before;  ///< What the next operation needs.
    std::uint64_t channel = 0;
    std::unordered_map<std::uint32_t, std::vector<Need>> ends_of;  ///< By handle.
  };

  void write(const Instruction& instruction, Sequence& sequence) {
    if (instruction.verb == Verb::poll) return;
    if (instruction.verb == Verb::wait) {
      for (const Need& need : std::exchange(sequence.ends_of[instruction.handle], {})) {
        std::erase_if(sequence.before, [&](const Need& each) {
          return each.label == need.label && each.only_started;
        });
        if (std::ranges::count(sequence.before, need.label, &Need::label) == 0)
          sequence.before.push_back(need);
      }
      return;
    }
    const bool sends = instruction.verb == Verb::send;
    const bool is_message = sends || instruction.verb == Verb::receive;
    if (is_message) {
      // LogGOPSim can post receives out of order, so each message of a channel has its own tag.
      const std::uint64_t channel = sequence.channel + instruction.channel;
      const std::uint64_t tag = mix(channel, turns_[{channel, instruction.peer, sends}]++) >> 34;
      fmt::format_to(out_, "l{}: {} {}b {} {} tag {}\n", ++label_, sends ? "send" : "recv",
                     std::max<Bytes>(1, instruction.bytes), sends ? "to" : "from",
                     places_.rank_of[instruction.peer], tag);
      sequence.ends_of[instruction.handle] = {{label_, false}};
    } else {
      fmt::format_to(out_, "l{}: calc {}\n", ++label_, std::llround(instruction.time_us * 1e3));
    }
    for (const Need& need : sequence.before)
      fmt::format_to(out_, "l{} {} l{}\n", label_, need.only_started ? "irequires" : "requires",
                     need.label);
    sequence.before = {{label_, is_message}};
  }

  std::back_insert_iterator<std::string> out_;
  const RankPlaces& places_;
  std::size_t label_ = 0;
  Sequence program_;
  std::map<std::tuple<std::uint64_t, Rank, bool>, std::uint64_t> turns_;
};

}  // namespace

std::string replay_timeline(const TraceIndex& index, const ReplayConditions& conditions) {
  if (index.events > most_timeline_events)
    throw Error(fmt::format("a timeline has a limit of {} events; trace a shorter run",
                            most_timeline_events));
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const auto out = std::back_inserter(text);
  for (Rank rank = 0; rank < std::ssize(index.ranks); ++rank) {
    const Json name = {{"name", fmt::format("rank {} ({})", rank, index.trace.ranks[rank].host)}};
    text += (rank == 0 ? "\n" : ",\n") +
            Json{{"ph", "M"}, {"name", "thread_name"}, {"pid", 0}, {"tid", rank}, {"args", name}}
                .dump();
  }
  const auto add = [&](Rank rank, const std::string& name, double from_us, double to_us) {
    if (to_us - from_us >= 1e-3)
      fmt::format_to(out,
                     ",\n"
                     R"({{"ph":"X","name":"{}","pid":0,"tid":{},"ts":{:.3f},"dur":{:.3f}}})",
                     name, rank, from_us, to_us - from_us);
  };
  TraceSource source(
      index, conditions,
      [&](Rank rank, TracedCall call, double from_us, double entered_us, double left_us) {
        add(rank, "computing", from_us, entered_us);
        add(rank, name_of_call(call), entered_us, left_us);
      });
  simulate_run(conditions.forecaster.machine(), conditions.forecaster.model(),
               conditions.places.layout, source);
  return text + "\n]}\n";
}

std::string trace_to_goal(const TraceIndex& index, const ReplayConditions& conditions) {
  std::string text = fmt::format("num_ranks {}\n", index.ranks.size());
  TraceSource source(index, conditions);
  for (Rank rank = 0; rank < std::ssize(index.ranks); ++rank) {
    text += fmt::format("\nrank {} {{\n", rank);
    RankGoalWriter writer(text, conditions.places);
    for (RankCall call; source.next(conditions.places.actor_of[rank], 0, call); call = {})
      writer.write(call);
    text += "}\n";
  }
  return text;
}

}  // namespace collcast
