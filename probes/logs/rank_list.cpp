#include "probes/logs/rank_list.hpp"

#include <algorithm>
#include <set>

namespace collcast {

void RankList::add(Rank rank, const Entry& entry) {
  entries_[rank] = entry;
  ends_in_gap_ = false;
}

void RankList::read_gap(std::string_view line) {
  constexpr std::size_t longest_note = 60;
  if (entries_.empty() || line.size() > longest_note) return;
  const std::string text = lower_case(line);
  for (const char* mark : {"...", "\xE2\x80\xA6", "snip", "omitted", "truncated"})
    ends_in_gap_ = ends_in_gap_ || text.find(mark) != std::string::npos;
}

std::optional<Rank> RankList::ranks() const {
  if (entries_.empty() || ends_in_gap_) return std::nullopt;
  return entries_.rbegin()->first + 1;
}

int RankList::groups() const {
  std::set<Rank> groups;
  for (const auto& [rank, entry] : entries_) groups.insert(entry.group);
  return std::max(1, static_cast<int>(groups.size()));
}

/// The one size of node that agrees with every rank listed, if there is just one.
std::optional<Rank> RankList::ranks_per_node_of_part(Rank ranks) const {
  constexpr Rank fullest_node = 1024;
  std::vector<Rank> by_hosts;
  std::vector<Rank> by_devices;
  for (Rank size = 1; size <= std::min(ranks, fullest_node); ++size) {
    if (ranks % size != 0) continue;
    const auto disagree = [size](const auto& first, const auto& second) {
      return (first.first / size == second.first / size) !=
             (first.second.host == second.second.host);
    };
    if (std::ranges::adjacent_find(entries_, disagree) != entries_.end()) continue;
    by_hosts.push_back(size);
    if (std::ranges::all_of(
            entries_, [size](const auto& each) { return each.second.device == each.first % size; }))
      by_devices.push_back(size);
  }
  if (by_hosts.size() == 1) return by_hosts[0];
  return by_devices.size() == 1 ? std::optional(by_devices[0]) : std::nullopt;
}

JobLayout RankList::layout(Rank ranks) const {
  JobLayout layout{.ranks = std::max(1, ranks / groups())};
  if (entries_.empty()) return layout;
  if (static_cast<Rank>(entries_.size()) != ranks) {
    if (groups() == 1) layout.ranks_per_node = ranks_per_node_of_part(ranks);
    return layout;
  }
  std::map<std::string_view, Rank> ranks_on;
  std::vector<std::string_view> hosts;
  for (const auto& [rank, entry] : entries_) {
    if (entry.group != entries_.begin()->second.group) continue;
    layout.ranks_per_node = std::max(layout.ranks_per_node.value_or(0), ++ranks_on[entry.host]);
    hosts.push_back(entry.host);
  }
  layout.ranks = static_cast<Rank>(hosts.size());
  layout.nodes = static_cast<Rank>(ranks_on.size());
  if (ranks_on[hosts[0]] > 1 && hosts[0] != hosts[1]) layout.placement = Placement::cyclic;
  return layout;
}

}  // namespace collcast
