#include "probes/logs/rank_list.hpp"

#include <algorithm>

#include "models/files/text_file.hpp"
#include "models/measurement.hpp"

namespace collcast {

std::string hosts_text(const std::set<std::string_view>& hosts) {
  return hosts.size() > most_hosts_kept ? "" : printable(join({hosts.begin(), hosts.end()}, ","));
}

std::string RankList::hosts() const {
  if (ranks() != static_cast<Rank>(entries_.size())) return "";
  std::set<std::string_view> names;
  for (const auto& [rank, entry] : entries_) {
    if (entry.namesake > 0) return "";
    names.insert(entry.host);
  }
  return hosts_text(names);
}

void RankList::add(Rank rank, Entry entry) {
  // NCCL never gives two ranks one GPU, so a GPU that comes again is in another node.
  if (const auto known = entries_.find(rank); known != entries_.end()) {
    entry.namesake = known->second.namesake;
  } else if (entry.device && !entry.bus.empty()) {
    entry.namesake = uses_of_gpu_[{entry.host, *entry.device, entry.bus}]++;
  }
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
             (first.second.host == second.second.host &&
              first.second.namesake == second.second.namesake);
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
  using NodeName = std::pair<std::string_view, int>;
  std::map<NodeName, Rank> ranks_on;
  std::vector<NodeName> hosts;
  for (const auto& [rank, entry] : entries_) {
    if (entry.group != entries_.begin()->second.group) continue;
    hosts.emplace_back(entry.host, entry.namesake);
    layout.ranks_per_node = std::max(layout.ranks_per_node.value_or(0), ++ranks_on[hosts.back()]);
  }
  layout.ranks = static_cast<Rank>(hosts.size());
  layout.nodes = static_cast<Rank>(ranks_on.size());
  if (ranks_on[hosts[0]] > 1 && hosts[0] != hosts[1]) layout.placement = Placement::cyclic;
  return layout;
}

}  // namespace collcast
