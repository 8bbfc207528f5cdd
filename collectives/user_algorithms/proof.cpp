#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <set>

#include "collectives/schedule/buffers.hpp"
#include "collectives/schedule/checker.hpp"
#include "collectives/schedule/programs.hpp"
#include "collectives/user_algorithms/own_algorithm.hpp"
#include "models/error.hpp"

namespace collcast {
namespace {

/// A message and when it goes.
struct Sighting {
  const OwnAlgorithm::Message* message = nullptr;
  std::size_t step = 0;

  [[nodiscard]] bool was_seen() const { return message != nullptr; }
  [[nodiscard]] std::string when() const {
    return fmt::format("in step {}", step) +
           (message->line == 0 ? "" : fmt::format(" (line {})", message->line));
  }
};

/// Where one rank's contribution to one element went.
class Trail {
 public:
  template <typename Test>
  Trail(const OwnAlgorithm& algorithm, Rank contributor, bool only_adds, const Test& carries)
      : holders_(static_cast<std::size_t>(algorithm.ranks)),
        contributor_(contributor),
        steps_(algorithm.steps.size()) {
    holders_[contributor].holds = true;
    for (std::size_t step = 0; step < steps_; ++step) {
      std::vector<std::pair<Sighting, Holder>> sent;
      for (const OwnAlgorithm::Message& message : algorithm.steps[step].messages) {
        if (carries(message)) sent.emplace_back(Sighting{&message, step}, holders_[message.from]);
      }
      for (const auto& [sighting, data] : sent)
        deliver(sighting, data, only_adds || sighting.message->reduces);
    }
  }

  /// How the contribution fails to be at `rank` exactly once, or else to be in order there.
  [[nodiscard]] std::string describe(Rank rank, const std::string& what) const {
    const Holder& end = holders_[rank];
    if (end.doubled.was_seen()) {
      return fmt::format("rank {} adds {} a second time {}, so rank {} ends with it twice",
                         end.doubled.message->to, what, end.doubled.when(), rank);
    }
    if (end.holds) {
      return fmt::format("rank {} ends with {} out of rank order, or beside a wrong one, {}", rank,
                         what, end.changed.was_seen() ? end.changed.when() : "from step 0 on");
    }
    std::string text = fmt::format("rank {} ends without {}: ", rank, what);
    if (last_carried_.was_seen()) {
      text += fmt::format("rank {} receives it {} and never passes it on",
                          last_carried_.message->to, last_carried_.when());
    } else {
      text += fmt::format("rank {} never sends it", contributor_);
    }
    if (lost_.was_seen())
      return text + fmt::format(", and rank {} overwrites it {}", lost_.message->to, lost_.when());
    return text + fmt::format(", up to the end of step {}", std::max<std::size_t>(steps_, 1) - 1);
  }

 private:
  struct Holder {
    bool holds = false;
    Sighting doubled;
    Sighting changed;
  };

  void deliver(const Sighting& sighting, const Holder& data, bool adds) {
    Holder& held = holders_[sighting.message->to];
    if (data.holds) {
      last_carried_ = sighting;
      lost_ = {};
    }
    if (!adds) {
      if (held.holds && !data.holds && !lost_.was_seen()) lost_ = sighting;
      held = data;
    } else if (data.holds) {
      if (!held.doubled.was_seen())
        held.doubled = held.holds && !data.doubled.was_seen() ? sighting : data.doubled;
      held.holds = true;
    }
    held.changed = sighting;
  }

  std::vector<Holder> holders_;
  Rank contributor_;
  std::size_t steps_;
  Sighting last_carried_;
  Sighting lost_;  ///< The first overwriting after that.
};

std::string explain_fault(const Problem& problem, const OwnAlgorithm& algorithm,
                          const WrongResult& wrong) {
  const Trail trail(algorithm, wrong.contributor, false, [&](const OwnAlgorithm::Message& message) {
    return std::ranges::any_of(
        pieces_of(elements_of(problem, algorithm, message), problem.buffer_count()),
        [&](const Range& piece) {
          return piece.first <= wrong.element && wrong.element < piece.first + piece.count;
        });
  });
  const std::string place =
      algorithm.unit == OwnAlgorithm::Unit::blocks
          ? fmt::format("block {}", wrong.element)
          : fmt::format("byte {}", wrong.element * width_of(problem.datatype));
  return trail.describe(wrong.rank, fmt::format("rank {}'s part of {}", wrong.contributor, place));
}

/// All that sizes and order can show: each result has a chain of messages from each of its inputs,
/// and enough bytes.
std::optional<std::string> fault_in_reach(const Problem& problem, const OwnAlgorithm& algorithm) {
  using Heard = std::bitset<max_checked_ranks>;
  const Rank ranks = problem.ranks();
  std::vector<Heard> heard(static_cast<std::size_t>(ranks));
  std::vector<Elements> received(heard.size());
  for (Rank rank = 0; rank < ranks; ++rank) heard[rank].set(rank);
  for (const OwnAlgorithm::Step& step : algorithm.steps) {
    std::vector<Heard> sent;
    sent.reserve(step.messages.size());
    for (const OwnAlgorithm::Message& message : step.messages) sent.push_back(heard[message.from]);
    for (std::size_t index = 0; index < sent.size(); ++index) {
      const OwnAlgorithm::Message& message = step.messages[index];
      heard[message.to] |= sent[index];
      received[message.to] += elements_of(problem, algorithm, message).count;
    }
  }
  const bool is_barrier = problem.collective == Collective::barrier;
  for (Rank rank = 0; rank < ranks && ranks > 1; ++rank) {
    const Elements result = result_range(problem, rank).count;
    if (result == 0 && !is_barrier) continue;
    for (Rank source = 0; source < ranks; ++source) {
      if (heard[rank][source] || (!is_barrier && input_range(problem, source).count == 0)) continue;
      return Trail(algorithm, source, true, [](const OwnAlgorithm::Message&) { return true; })
          .describe(rank, fmt::format("word from rank {}", source));
    }
    const bool has_own_part =
        !is_reduction(problem.collective) && input_range(problem, rank).count > 0;
    const Elements needed = result - (has_own_part ? problem.count : 0);
    if (received[rank] < needed) {
      const Bytes width = width_of(problem.datatype);
      return fmt::format(
          "rank {} has received {} bytes by the end of step {}, and its result needs {}", rank,
          received[rank] * width, algorithm.steps.size() - 1, needed * width);
    }
  }
  return std::nullopt;
}

/// The checker keeps a set of ranks for each piece of each rank's buffer, and visits each piece of
/// each message. These bounds hold it to some 200 MiB and a few seconds.
bool is_affordable(const Problem& problem, const OwnAlgorithm& algorithm) {
  constexpr double most_cells = 1 << 20;
  constexpr double most_visits = 1 << 26;
  const Elements total = problem.buffer_count();
  std::set<Elements> cuts;
  double buffers_sent = 0;
  double pieces = 0;
  for (const OwnAlgorithm::Step& step : algorithm.steps) {
    for (const OwnAlgorithm::Message& message : step.messages) {
      for (const Range& piece : pieces_of(elements_of(problem, algorithm, message), total)) {
        cuts.insert({piece.first, piece.first + piece.count});
        buffers_sent += static_cast<double>(piece.count) / static_cast<double>(total);
        ++pieces;
      }
      const auto cells = static_cast<double>(cuts.size());
      if (cells * problem.ranks() > most_cells || cells * buffers_sent > most_visits ||
          pieces > max_listed_messages)
        return false;
    }
  }
  return true;
}

}  // namespace

Proof prove(Problem problem, const OwnAlgorithm& algorithm) {
  const bool is_barrier = problem.collective == Collective::barrier;
  if (algorithm.unit == OwnAlgorithm::Unit::blocks && !is_barrier) {
    // One element stands for each block.
    const Rank parts = is_sized_per_block(problem.collective) ? problem.ranks() : 1;
    if (algorithm.blocks % parts != 0)
      throw Error(fmt::format("the blocks of {} must be a multiple of its {} ranks",
                              name_of(problem.collective), parts));
    problem.count = algorithm.blocks / parts;
  }
  const Schedule schedule = build_schedule(problem, algorithm);
  if (problem.ranks() > max_checked_ranks)
    return {.caveat = fmt::format("it is not proved: the checker has a limit of {} ranks",
                                  max_checked_ranks)};
  if (is_barrier) return {.fault = fault_in_reach(problem, algorithm)};
  if (algorithm.unit == OwnAlgorithm::Unit::unplaced_bytes) {
    return {.fault = fault_in_reach(problem, algorithm),
            .caveat =
                "plain GOAL does not say which data a message holds, so it is proved only to "
                "finish and to bring "
                "each rank enough bytes from all the others, and no reducing is charged but its "
                "calc lines"};
  }
  if (!is_affordable(problem, algorithm))
    return {.caveat = "it is not proved: it cuts the buffers into too many pieces for the checker"};
  const std::optional<ScheduleFault> fault = first_fault(schedule, all_programs(schedule));
  if (!fault) return {};
  return {.fault = fault->result ? explain_fault(problem, algorithm, *fault->result) : fault->text};
}

}  // namespace collcast
