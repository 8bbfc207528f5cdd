#include "advice/tuning/sites.hpp"

#include <fmt/format.h>

#include <bit>

#include "collectives/algorithms/defaults.hpp"

namespace collcast {
namespace {

/// The entry as the launch would run it; nothing if it has too few ranks.
std::optional<TrialCall> call_in_launch(const ProfileEntry& entry, const SelectOptions& selection) {
  const Layout launch{std::ranges::max(selection.ranks), selection.ranks_per_node[0]};
  if (entry.ranks > launch.ranks) return std::nullopt;
  Rank room = 0;
  for (Rank node = 0; node < launch.nodes(); ++node)
    room += std::min(entry.ranks_per_node, launch.ranks_on(node));
  const Rank per_node = std::min(entry.ranks, entry.ranks_per_node);
  const bool fits = room >= entry.ranks && per_node <= launch.ranks_per_node;
  return TrialCall{entry.collective, entry.ranks, entry.bytes, {}, fits ? per_node : 0};
}

/// Sizes go together within a doubling, unless the default changes between them.
Bytes start_of_like_sizes(const Problem& problem) {
  auto start = static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(problem.bytes())));
  for (const Bytes bytes : default_switch_points(problem)) {
    if (bytes <= problem.bytes()) start = std::max(start, bytes);
  }
  return start;
}

}  // namespace

Problem TrialPricer::problem_of(const TrialCall& call) const {
  Request request = selection.job;
  request.collective = call.collective;
  request.ranks = call.ranks;
  request.ppn = call.ranks_per_node > 0 ? call.ranks_per_node : selection.ranks_per_node[0];
  request.bytes = call.bytes;
  if (request.datatype && call.bytes % width_of(*request.datatype) != 0) request.datatype.reset();
  return problem_for(machine, request);
}

double TrialPricer::forecast_us(const TrialCall& call) const {
  return with_sendrecv().time_us(problem_of(call), call.choice);
}

double TrialPricer::sample_s(const TrialCall& call) const {
  // The probe lets the links drain for this long.
  constexpr double rest_us = 2000;
  return (forecast_us(call) + rest_us) / 1e6;
}

const Measurement* row_for(const MeasurementSet& timed, const TrialCall& call) {
  const Measurement* found = nullptr;
  for (const Measurement& row : timed.measurements) {
    if (row.bytes != call.bytes) continue;
    TrialCall was_timed = collcast::call_of(row);
    if (call.ranks_per_node > 0) was_timed.ranks_per_node = row.ranks_per_node.value_or(1);
    if (was_timed == call) found = &row;
  }
  return found;
}

std::vector<TrialSite> grid_sites(const SelectOptions& selection,
                                  const std::vector<Collective>& collectives) {
  std::vector<TrialSite> sites;
  for (const Collective collective : collectives) {
    for (const Rank ranks : selection.ranks) {
      for (Bytes bytes = selection.largest_bytes / 8 * 8;
           bytes >= std::max<Bytes>(8, selection.smallest_bytes); bytes = bytes / 32 * 8) {
        const Bytes size = collective == Collective::barrier ? 0 : bytes;
        sites.push_back({{collective, ranks, size}, size, size});
        if (collective == Collective::barrier) break;
      }
    }
  }
  return sites;
}

std::vector<TrialSite> profile_sites(const Profile& profile, const TrialPricer& pricer,
                                     std::vector<std::string>& warnings) {
  std::map<TrialCall, std::map<Bytes, double>> seconds_of_like_calls;
  for (const ProfileEntry& entry : profile.entries) {
    if (entry.ranks < 2 || entry.collective == Collective::pingpong) continue;
    std::optional<TrialCall> call = call_in_launch(entry, pricer.selection);
    if (!call) {
      add_once(warnings, fmt::format("the profile's calls on {} ranks were left out, because the "
                                     "launcher starts fewer",
                                     entry.ranks));
      continue;
    }
    if (call->ranks_per_node == 0) {
      add_once(warnings, fmt::format("the profile has calls with {} ranks on a node, which this "
                                     "launch cannot repeat; they were timed as it places ranks",
                                     entry.ranks_per_node));
    }
    const double network_s = entry.network_s(pricer.forecast_us(*call));
    call->bytes = start_of_like_sizes(pricer.problem_of(*call));
    if (std::isfinite(network_s)) seconds_of_like_calls[*call][entry.bytes] += network_s;
  }
  std::vector<TrialSite> sites;
  for (const auto& [call, by_size] : seconds_of_like_calls) {
    TrialSite& site =
        sites.emplace_back(TrialSite{call, by_size.begin()->first, by_size.rbegin()->first});
    site.call.bytes =
        std::ranges::max_element(by_size, {}, [](const auto& size) { return size.second; })->first;
    for (const auto& size : by_size) site.network_s += size.second;
  }
  return sites;
}

}  // namespace collcast
