#include "collectives/timing/miniature/sample.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

namespace collcast {
namespace {

constexpr Rank largest_tile = 256;

/// Runs of neighbours show what neighbours do to each other, and several runs how regions differ.
std::set<Rank> spread_runs(Rank tiles, Rank wanted) {
  const auto length =
      static_cast<Rank>(std::bit_floor(static_cast<std::uint32_t>(std::sqrt(wanted))));
  const Rank runs = wanted / length;
  const Rank places = tiles / length;
  std::set<Rank> chosen;
  for (Rank run = 0; run < runs; ++run) {
    const auto first = static_cast<Rank>((run + evenly_scattered(run)) * places / runs) * length;
    for (Rank tile = first; tile < first + length; ++tile) chosen.insert(tile);
  }
  return chosen;
}

}  // namespace

double evenly_scattered(std::int64_t index) {
  return std::fmod(0.4 + static_cast<double>(index) * std::numbers::phi, 1.0);
}

Tiling::Tiling(const Schedule& schedule)
    : layout_(schedule.problem.layout),
      node_switches_(schedule.node_switches),
      per_node_(static_cast<Rank>(ceil_div(layout_.ranks_per_node, largest_tile))),
      size_(std::min(layout_.ranks_per_node, largest_tile)) {}

Rank Tiling::tile_of(Rank endpoint) const {
  if (const Rank index = endpoint - layout_.ranks; index >= 0)
    return index < node_switches_ ? index * per_node_ : nobody;
  const Rank node = layout_.node_of(endpoint);
  return per_node_ == 1 ? node : node * per_node_ + layout_.core_of(endpoint) / size_;
}

void Tiling::append_ranks(Rank tile, std::vector<Rank>& ranks) const {
  const Rank node = tile / per_node_;
  const Rank first = tile % per_node_ * size_;
  for (Rank core = first; core < std::min(first + size_, layout_.ranks_on(node)); ++core)
    ranks.push_back(layout_.rank_at(node, core));
}

bool Tiling::is_spanned_by(const Phase& phase) const {
  for (const Rank group : {0, phase.map.groups - 1}) {
    for (Rank member = 1, members = phase.members(); member < members; ++member) {
      if (tile_of(phase.map(group, member)) != tile_of(phase.map(group, 0))) return true;
    }
  }
  return false;
}

Sample::Sample(const Schedule& schedule)
    : tiling_(schedule),
      job_ranks_(schedule.problem.ranks()),
      ranks_(job_ranks_),
      actors_(schedule.endpoints()) {}

Sample::Sample(const Schedule& schedule, const std::set<Rank>& special, Rank others)
    : Sample(schedule) {
  first_actor_.assign(static_cast<std::size_t>(tiling_.count()), nobody);
  std::set<Rank> tiles = spread_runs(tiling_.count(), others);
  tiles.insert(special.begin(), special.end());
  for (const Rank tile : tiles) {
    first_actor_[tile] = static_cast<Rank>(endpoints_.size());
    tiling_.append_ranks(tile, endpoints_);
    is_special_.resize(endpoints_.size(), special.contains(tile));
  }
  ranks_ = static_cast<Rank>(endpoints_.size());
  for (Rank endpoint = job_ranks_; endpoint < schedule.endpoints(); ++endpoint) {
    const Rank tile = tiling_.tile_of(endpoint);
    if (tile == nobody || first_actor_[tile] != nobody) endpoints_.push_back(endpoint);
  }
  actors_ = static_cast<Rank>(endpoints_.size());
}

Rank Sample::find_actor(Rank endpoint) const {
  if (endpoint >= job_ranks_) {
    const auto place = std::lower_bound(endpoints_.begin() + ranks_, endpoints_.end(), endpoint);
    if (place == endpoints_.end() || *place != endpoint) return nobody;
    return static_cast<Rank>(place - endpoints_.begin());
  }
  const Rank first = first_actor_[tiling_.tile_of(endpoint)];
  return first == nobody ? nobody : first + tiling_.position_of(endpoint);
}

std::vector<double> Sample::weights() const {
  std::vector<double> weights(static_cast<std::size_t>(ranks_), 1);
  const auto special =
      static_cast<double>(std::count(is_special_.begin(), is_special_.end(), true));
  for (std::size_t actor = 0; actor < is_special_.size(); ++actor) {
    if (!is_special_[actor]) weights[actor] = (job_ranks_ - special) / (ranks_ - special);
  }
  return weights;
}

std::vector<Participant> Sample::participants_in(const Phase& phase) const {
  const Rank members = phase.members();
  std::vector<Participant> participants;
  if (!is_whole() && !phase.map.rank_of) {
    for (Rank actor = 0; actor < actors_; ++actor) {
      if (endpoints_[actor] < members)
        participants.push_back({0, endpoints_[actor], endpoints_[actor], actor});
    }
    std::ranges::sort(participants, {}, &Participant::member);
    return participants;
  }
  const bool is_local = members > 0 && !tiling_.splits_nodes() && !tiling_.is_spanned_by(phase);
  for (Rank group = 0; group < phase.map.groups; ++group) {
    if (is_local && members > 2 && actor_of(phase.map(group, 0)) == nobody) continue;
    for (Rank member = 0; member < members; ++member) {
      const Rank rank = phase.map(group, member);
      if (const Rank actor = actor_of(rank); actor != nobody)
        participants.push_back({group, member, rank, actor});
    }
  }
  return participants;
}

}  // namespace collcast
