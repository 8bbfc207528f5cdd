#include "probes/profiler/merge/waits.hpp"

#include <algorithm>
#include <bit>

namespace collcast::profiler {
namespace {

/// No rank can leave such a call before all have come, so they all leave at nearly the same time.
bool needs_all(const Stamp& stamp) {
  using enum Collective;
  return stamp.collective == barrier ||
         (stamp.bytes > 0 && (stamp.collective == allreduce || stamp.collective == allgather ||
                              stamp.collective == alltoall));
}

CallKind with_size(const CallKind& layout, Collective collective, Bytes bytes, bool is_rounded) {
  return {.bytes = is_rounded ? static_cast<Bytes>(std::bit_floor(std::uint64_t(bytes))) : bytes,
          .collective = collective,
          .ranks = layout.ranks,
          .ranks_per_node = layout.ranks_per_node,
          .placement = layout.placement,
          .is_rounded = is_rounded};
}

}  // namespace

ClockOffset Waits::align(const RankFacts& rank, const std::vector<Stamp>& stamps) {
  // The longer a call, the further apart its ranks can leave it.
  for (const Bytes longest : {kibibyte, max_bytes}) {
    std::vector<ClockOffset::Sighting> sightings;
    for (const Stamp& stamp : stamps) {
      const auto known = meetings_.find(stamp.call);
      if (known == meetings_.end() || !needs_all(stamp) || stamp.bytes > longest) continue;
      const double left_s = stamp.entered_s + stamp.time_s;
      sightings.push_back({left_s, known->second.first_seen_out_s - left_s});
    }
    constexpr std::size_t enough = 8;
    if (sightings.size() >= (longest == max_bytes ? 1 : enough)) return ClockOffset(sightings);
  }
  rests_on_time_of_day_ = rests_on_time_of_day_ || wall_offset_s_.has_value();
  if (!wall_offset_s_) wall_offset_s_ = rank.wall_offset_s;
  return ClockOffset({{0, rank.wall_offset_s - *wall_offset_s_}});
}

void Waits::meet(const RankFacts& rank, const std::vector<Stamp>& stamps) {
  if (stamps.empty()) return;
  if (!clocks_.contains(rank.clock)) clocks_.emplace(rank.clock, align(rank, stamps));
  const ClockOffset& clock = clocks_.at(rank.clock);
  for (const Stamp& stamp : stamps) {
    const double in_s = clock.common_s(stamp.entered_s);
    const double out_s = in_s + stamp.time_s;
    Meeting& meeting = meetings_.try_emplace(stamp.call, Meeting{out_s, in_s, out_s}).first->second;
    meeting.last_in_s = std::max(meeting.last_in_s, in_s);
    meeting.last_out_s = std::max(meeting.last_out_s, out_s);
    ++meeting.ranks;
  }
}

void Waits::measure(const RankFacts& rank, const std::vector<Stamp>& stamps,
                    const std::vector<CallKind>& kinds) {
  for (const Stamp& stamp : stamps) {
    const auto known = meetings_.find(stamp.call);
    if (known == meetings_.end() || stamp.group >= kinds.size() ||
        known->second.ranks != kinds[stamp.group].ranks)
      continue;
    const Meeting& meeting = known->second;
    const double out_s = clocks_.at(rank.clock).common_s(stamp.entered_s) + stamp.time_s;
    stamped_s_ += stamp.time_s;
    if (needs_all(stamp)) impossible_s_ += std::max(0.0, meeting.last_in_s - out_s);
    for (const bool is_rounded : {false, true}) {
      Sums& sums = sums_[with_size(kinds[stamp.group], stamp.collective, stamp.bytes, is_rounded)];
      sums.calls += stamp.weight;
      sums.seconds.busy_s += stamp.weight * std::max(0.0, out_s - meeting.last_in_s);
      sums.seconds.span_s += stamp.weight * (meeting.last_out_s - meeting.last_in_s);
    }
  }
}

std::optional<Waits::Typical> Waits::typical(const CallKind& kind) const {
  for (const bool is_rounded : {kind.is_rounded, true}) {
    const auto found = sums_.find(with_size(kind, kind.collective, kind.bytes, is_rounded));
    if (found == sums_.end()) continue;
    const auto& [calls, seconds] = found->second;
    return Typical{seconds.busy_s / calls, seconds.span_s / calls};
  }
  return std::nullopt;
}

bool Waits::are_reliable() const {
  constexpr double tolerated_clock_error = 0.05;
  return !rests_on_time_of_day_ && impossible_s_ <= tolerated_clock_error * stamped_s_;
}

}  // namespace collcast::profiler
