#include "collectives/plan/seating.hpp"

#include <unordered_map>

namespace collcast {

Seating::Seating(std::span<const RankSite> members) : seat_of(members.size()) {
  struct Host {
    std::size_t rack = 0;
    std::vector<Rank> members;
  };
  std::vector<Host> hosts;
  std::unordered_map<std::uint64_t, std::size_t> host_numbers;
  std::unordered_map<std::uint64_t, std::size_t> rack_numbers;
  for (Rank member = 0; member < std::ssize(members); ++member) {
    const auto [host, is_new] = host_numbers.try_emplace(members[member].node, hosts.size());
    if (is_new)
      hosts.push_back(
          {rack_numbers.try_emplace(members[member].rack, rack_numbers.size()).first->second});
    if (!is_new && members[member - 1].node != members[member].node)
      as_placed.placement = Placement::cyclic;
    hosts[host->second].members.push_back(member);
  }
  std::ranges::stable_sort(
      hosts, {}, [](const Host& host) { return std::pair(-std::ssize(host.members), host.rack); });
  node_starts_ = {0};
  for (const Host& host : hosts) {
    member_at.insert(member_at.end(), host.members.begin(), host.members.end());
    node_starts_.push_back(static_cast<Rank>(member_at.size()));
  }
  for (Rank seat = 0; seat < std::ssize(member_at); ++seat) seat_of[member_at[seat]] = seat;
  is_in_order = std::ranges::is_sorted(member_at);
  layout = {node_starts_.back(), node_starts_.at(1)};
  as_placed = {layout.ranks, layout.ranks_per_node, 0, as_placed.placement};
  if (node_starts_[hosts.size() - 1] != (std::ssize(hosts) - 1) * layout.ranks_per_node)
    layout.node_starts = &node_starts_;
}

}  // namespace collcast
