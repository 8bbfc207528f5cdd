#include <deque>
#include <map>

#include "collectives/timing/fast_state.hpp"

namespace collcast {
namespace {

/// In each step of a ring the critical path either moves to the next member, at the cost of that
/// link, or dwells, at the pace of that member's ports and CPU. The longest path to a member moves
/// along one stretch of the ring and spends every other step at the slowest member of that stretch.
/// So for each pace, a sliding window finds every member's best starting point in O(period).
class RingPaths {
 public:
  RingPaths(Pricer& pricer, std::span<const Passage> links, std::int64_t steps)
      : tape_(pricer.tape()), period_(std::ssize(links)), steps_(steps) {
    reach_.reserve(links.size() + 1);
    reach_.emplace_back();
    for (std::size_t member = 0; member < links.size(); ++member) {
      const Passage& out = links[member];
      const Passage& in = links[(member == 0 ? links.size() : member) - 1];
      Endpoint receiver;
      pricer.arrive(receiver, out, {});
      reach_.push_back(tape_.extend(reach_.back(), {}, receiver.cpu));
      const double step_us = receiver.cpu.us;
      longest_step_us_ = std::max(longest_step_us_, step_us);
      const Clock pace = pace_of(pricer, in, out);
      pace_us_.push_back(double{pace.us});
      paces_.try_emplace(double{pace.us}, pace);
    }
  }

  [[nodiscard]] double longest_step_us() const {
    return std::max(longest_step_us_, paces_.begin()->first);
  }

  std::vector<Clock> finishes(const std::vector<Clock>& entries) {
    std::vector<Path> best(entries.size());
    for (std::int64_t member = 0; member < period_; ++member) {
      best[member] = {entries[wrapped(member - steps_)].us + distance_us(member - steps_, member),
                      steps_};
    }
    constexpr int most_paces = 8;
    int tried = 0;
    for (auto pace = paces_.begin(); pace != paces_.end() && tried++ < most_paces; ++pace) {
      improve(best, entries, pace->second);
    }
    std::vector<Clock> result;
    result.reserve(entries.size());
    for (std::int64_t member = 0; member < period_; ++member) {
      const Path& path = best[member];
      const std::int64_t start = member - path.moves;
      Clock clock = tape_.extend(entries[wrapped(start)], reach_[wrapped(start)], reach_[member]);
      clock = tape_.extend(clock, {}, reach_.back(), static_cast<double>(-laps(start)));
      result.push_back(
          tape_.extend(clock, {}, path.pace, static_cast<double>(steps_ - path.moves)));
    }
    return result;
  }

 private:
  struct Path {
    double us = 0;
    std::int64_t moves = 0;
    Clock pace;
  };

  /// The time of one step for a member whose neighbours are never late.
  Clock pace_of(Pricer& pricer, const Passage& in, const Passage& out) {
    Endpoint member;
    const Clock start = pricer.depart(member, out, {});
    Clock busy = later(member.cpu, pricer.released(out, start));
    if (in.price->rendezvous) {
      Endpoint receiver;
      const Clock sent = tape_.after(tape_.after({}, in.price->receive), in.price->transit, -1);
      receiver.receive_free = sent;
      busy = later(busy, pricer.arrive(receiver, in, sent));
    } else {
      busy = tape_.after(busy, in.price->receive);
    }
    if (in.reduces) busy = tape_.after(busy, in.price->reduce);
    return tape_.at_least(later(busy, member.send_free), {}, in.price->receive_gap);
  }

  [[nodiscard]] std::int64_t laps(std::int64_t position) const {
    return (position - wrapped(position)) / period_;
  }
  [[nodiscard]] std::int64_t wrapped(std::int64_t position) const {
    const std::int64_t rest = position % period_;
    return rest < 0 ? rest + period_ : rest;
  }
  [[nodiscard]] double distance_us(std::int64_t from, std::int64_t to) const {
    return reach_[wrapped(to)].us - reach_[wrapped(from)].us +
           static_cast<double>(laps(to) - laps(from)) * reach_.back().us;
  }

  /// Tries the paths that dwell at members at least as slow as `pace`.
  void improve(std::vector<Path>& best, const std::vector<Clock>& entries,
               const Clock& pace) const {
    // Beyond two laps, more laps either all pay or all lose against dwelling.
    const std::int64_t spare = std::max<std::int64_t>(0, steps_ / period_ - 2) * period_;
    const std::int64_t window = steps_ - spare;
    const std::int64_t extra_moves =
        reach_.back().us > static_cast<double>(period_) * pace.us ? spare : 0;
    std::deque<std::pair<std::int64_t, double>> starts;  // Falling in merit.
    std::int64_t offered = -window;
    for (std::int64_t position = -window; position < period_; ++position) {
      for (; pace_us_[wrapped(position)] >= pace.us && offered <= position; ++offered) {
        const double merit = entries[wrapped(offered)].us + distance_us(offered, 0) +
                             static_cast<double>(offered) * pace.us;
        while (!starts.empty() && starts.back().second <= merit) starts.pop_back();
        starts.emplace_back(offered, merit);
      }
      while (!starts.empty() && starts.front().first < position - window) starts.pop_front();
      if (position < 0 || starts.empty()) continue;
      const std::int64_t moves = position - starts.front().first + extra_moves;
      const double us = entries[wrapped(position - moves)].us +
                        distance_us(position - moves, position) +
                        static_cast<double>(steps_ - moves) * pace.us;
      if (us > best[position].us) best[position] = {us, moves, pace};
    }
  }

  Tape& tape_;
  std::int64_t period_;
  std::int64_t steps_;
  std::vector<Clock> reach_;  ///< Cost of moving from member 0 to each, and last all the way round.
  std::vector<double> pace_us_;
  std::map<double, Clock, std::greater<>> paces_;
  double longest_step_us_ = 0;
};

}  // namespace

void advance_ring(FastState& state, const Phase& phase, const Steps& rule, Rank period,
                  const std::function<Endpoint&(Rank, Rank)>& clocks_of) {
  const Elements count = rule.symmetry.value_or(Symmetry{}).sizes(0).largest;
  const Arrival arrival = rule.move(0, 0, 0).arrival;
  const Elements scratch = rule.scratch_for(0, rule.move(0, 0, 0));
  const Duplex duplex = rule.move(0, 0, 0).duplex(false);
  const auto ends_of = [&](std::size_t link) {
    const auto group = static_cast<Rank>(link / period);
    const auto member = static_cast<Rank>(link % period);
    return std::pair(phase.map(group, member),
                     phase.map(group, member + 1 == rule.members ? 0 : member + 1));
  };
  std::vector<Passage> links(static_cast<std::size_t>(phase.map.groups) * period);
  for (std::size_t link = 0; link < links.size(); ++link) {
    const auto [from, to] = ends_of(link);
    links[link] = state.pricer.passage(from, to, count, duplex, arrival);
  }
  state.crowd(
      links.size(),
      [&](std::size_t link) { return std::tuple_cat(ends_of(link), std::tuple(&links[link])); },
      phase.alongside, period < rule.members);
  if (state.pricer.topology().has_sharing()) state.faithful = false;

  for (Rank group = 0; group < phase.map.groups; ++group) {
    RingPaths paths(state.pricer,
                    std::span(links).subspan(static_cast<std::size_t>(group) * period, period),
                    rule.steps);
    std::vector<Clock> entries;
    entries.reserve(static_cast<std::size_t>(period));
    for (Rank member = 0; member < period; ++member) {
      entries.push_back(clocks_of(group, member).cpu);
      state.pricer.touch(0, entries.back(), scratch, scratch);
    }
    double slowest_us = 0;
    Rank member = 0;
    for (const Clock& finish : paths.finishes(entries)) {
      clocks_of(group, member++).cpu = finish;
      slowest_us = std::max(slowest_us, double{finish.us});
    }
    constexpr double steps_of_error = 2;
    if (steps_of_error * paths.longest_step_us() > 0.01 * slowest_us) state.faithful = false;
  }
}

}  // namespace collcast
