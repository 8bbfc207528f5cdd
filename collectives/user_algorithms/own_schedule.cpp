#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <span>

#include "collectives/algorithms/patterns.hpp"
#include "collectives/schedule/buffers.hpp"
#include "collectives/schedule/programs.hpp"
#include "collectives/user_algorithms/own_algorithm.hpp"
#include "models/error.hpp"

namespace collcast {
namespace {

Range elements_in_blocks(Elements total, std::int64_t blocks, const Range& range) {
  const auto start_of = [&](std::int64_t block) {
    return block / blocks * total + part_of({0, total}, blocks, block % blocks).first;
  };
  if (range.run != 0 && total % blocks != 0)
    throw Error(fmt::format(
        "a message with a run needs equal blocks, and {} elements do not make {}", total, blocks));
  return {start_of(range.first), start_of(range.first + range.count) - start_of(range.first),
          range.run * (total / blocks)};
}

/// The moves of consecutive steps. A lane holds at most one message from and one to each rank.
struct LaneTable {
  std::vector<std::size_t> first_lane{0};  ///< Of each step, and then the end.
  std::vector<Move> moves;                 ///< By lane, then rank.
};

Steps rule_for(const Problem& problem, const OwnAlgorithm& algorithm,
               std::span<const OwnAlgorithm::Step> steps, std::size_t& moves_left) {
  const auto ranks = static_cast<std::size_t>(algorithm.ranks);
  const auto table = std::make_shared<LaneTable>();
  const auto spend_lane = [&] {
    if (moves_left < ranks)
      throw Error(fmt::format("ranks × steps × partners in a step is above the limit of {}",
                              max_listed_messages));
    moves_left -= ranks;
  };
  for (const OwnAlgorithm::Step& step : steps) {
    spend_lane();
    std::vector<std::size_t> next_out(ranks, table->first_lane.back());
    std::vector<std::size_t> next_in = next_out;
    for (const OwnAlgorithm::Message& message : step.messages) {
      const std::size_t lane = std::max(next_out[message.from], next_in[message.to]);
      next_out[message.from] = next_in[message.to] = lane + 1;
      if (lane * ranks == table->moves.size()) {
        if (lane > table->first_lane.back()) spend_lane();
        table->moves.resize(table->moves.size() + ranks);
      }
      Move& sent = table->moves[lane * ranks + message.from];
      sent.to = message.to;
      sent.sent = elements_of(problem, algorithm, message);
      // The lower rank's operand goes left, as an operation that does not commute needs.
      if (message.reduces)
        sent.arrival = message.from < message.to ? Arrival::reduce_left : Arrival::reduce_right;
      table->moves[lane * ranks + message.to].from = message.from;
    }
    table->first_lane.push_back(table->moves.size() / ranks);
  }
  Steps rule{.members = algorithm.ranks, .steps = std::ssize(steps)};
  rule.move = [table, ranks](std::int64_t step, Rank lane, Rank member) {
    return table->moves[(table->first_lane[step] + lane) * ranks + member];
  };
  rule.lanes = [table](std::int64_t step) {
    return static_cast<Rank>(table->first_lane[step + 1] - table->first_lane[step]);
  };
  return rule;
}

Explicit local_work(Rank ranks, const std::vector<OwnAlgorithm::Work>& work) {
  std::map<Rank, double> durations_us;
  for (const OwnAlgorithm::Work& each : work) durations_us[each.rank] += each.duration_us;
  return {ranks, 0, [durations_us](Rank member, Program& program) {
            if (const auto own = durations_us.find(member); own != durations_us.end())
              program.push_back({.type = Operation::Type::compute, .duration_us = own->second});
          }};
}

}  // namespace

Range elements_of(const Problem& problem, const OwnAlgorithm& algorithm,
                  const OwnAlgorithm::Message& message) {
  const Range& range = message.range;
  const Elements total = problem.buffer_count();
  const Bytes width = width_of(problem.datatype);
  if (problem.collective == Collective::barrier) return {};
  if (message.reduces && !is_reduction(problem.collective))
    throw Error(fmt::format("rank {} reduces a message from rank {}, but {} has no operation",
                            message.to, message.from, name_of(problem.collective)));
  if (algorithm.unit == OwnAlgorithm::Unit::blocks)
    return elements_in_blocks(total, algorithm.blocks, range);
  if (algorithm.unit == OwnAlgorithm::Unit::unplaced_bytes)
    return {0, ceil_div(range.count, width)};
  if (range.first % width != 0 || range.count % width != 0 || range.run % width != 0 ||
      range.count > total * width || (range.count > 0 && range.first >= total * width)) {
    throw Error(
        fmt::format("line {}: {} bytes at {} are not whole elements of this call's buffer, which "
                    "is {} of {} bytes each; is --bytes the size that the file was written for?",
                    message.line, range.count, range.first, total, width));
  }
  return {range.first / width, range.count / width, range.run / width};
}

Schedule build_schedule(const Problem& problem, const OwnAlgorithm& algorithm) {
  if (algorithm.ranks != problem.ranks())
    throw Error(fmt::format("it is written for {} ranks, and the call has {}", algorithm.ranks,
                            problem.ranks()));
  Schedule schedule{.problem = problem, .algorithm = algorithm.name};
  const bool places_data = algorithm.unit != OwnAlgorithm::Unit::unplaced_bytes;
  const bool all_keep_input =
      problem.collective == Collective::allreduce || problem.collective == Collective::allgather;
  if (algorithm.copies_input.value_or(places_data && all_keep_input))
    schedule.then(LocalCopy{problem.ranks(), input_range(problem, problem.root).count});

  // A rule takes scratch memory in its first step, so one begins where the reducing does.
  const std::span<const OwnAlgorithm::Step> steps = algorithm.steps;
  const auto first_reducing = std::ranges::find_if(steps, [](const OwnAlgorithm::Step& step) {
    return std::ranges::any_of(step.messages, &OwnAlgorithm::Message::reduces);
  });
  auto moves_left = static_cast<std::size_t>(max_listed_messages);
  for (auto begin = steps.begin(); begin != steps.end();) {
    auto end = begin + 1;
    while (end != steps.end() && end != first_reducing && end->work.empty()) ++end;
    if (!begin->work.empty()) schedule.then(local_work(problem.ranks(), begin->work));
    Steps rule = rule_for(problem, algorithm, {begin, end}, moves_left);
    rule.takes_scratch = begin == first_reducing;
    schedule.then(std::move(rule));
    begin = end;
  }
  return schedule;
}

}  // namespace collcast
