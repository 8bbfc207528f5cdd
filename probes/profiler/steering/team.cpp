#include "probes/profiler/steering/team.hpp"

#include <atomic>
#include <mutex>
#include <numeric>
#include <utility>

namespace collcast::profiler {
namespace {

constexpr Bytes most_kept_actions = 64 * mebibyte;
std::atomic<Bytes> all_kept_actions = 0;

/// Threads may work on several communicators at once, so each has a tag of its own in this process.
class TagPool {
 public:
  /// It is never destroyed, since a program may free a communicator while it exits.
  static TagPool& own() {
    static auto* const pool = new TagPool;
    return *pool;
  }

  std::optional<int> take() {
    const std::scoped_lock lock(lock_);
    constexpr int largest_in_every_mpi = 32767;
    if (returned_.empty())
      return next_ <= largest_in_every_mpi ? std::optional(next_++) : std::nullopt;
    const int tag = returned_.back();
    returned_.pop_back();
    return tag;
  }
  void give_back(int tag) {
    const std::scoped_lock lock(lock_);
    returned_.push_back(tag);
  }

 private:
  std::mutex lock_;
  int next_ = 0;
  std::vector<int> returned_;
};

}  // namespace

Team::Team(const Agreement& agreed, Word communicator)
    : rank(agreed.channel.mpi.rank_in(communicator)),
      ranks(agreed.channel.mpi.size_of(communicator)) {
  const ProgramMpi& mpi = agreed.channel.mpi;
  const bool may_have_rules = std::ranges::any_of(
      agreed.plan.rules, [&](const PlanRule& rule) { return rule.ranks.holds(ranks); });
  if (ranks < 2 || (!may_have_rules && !agreed.keeps_outcomes) ||
      mpi.joins_two_groups(communicator))
    return;
  world_ranks = mpi.world_ranks_of(communicator).value_or(std::vector<int>());
  if (world_ranks.empty()) return;
  std::vector<RankSite> sites;
  sites.reserve(world_ranks.size());
  for (const int each : world_ranks) sites.push_back(agreed.sites[each]);
  seating = std::make_unique<const Seating>(sites);
  for (const PlanRule& rule : agreed.plan.rules) {
    if (rule.covers(rule.call, seating->as_placed)) rules_[index_of(rule.call)].push_back(&rule);
  }
}

Team::~Team() {
  forget_actions();
  if (own_tag_) TagPool::own().give_back(*own_tag_);
}

std::optional<PassedOn> Team::agree(const Channel& channel, Word communicator) {
  if (!tags.empty()) return obstacle_;
  constexpr int no_tag = -1;
  constexpr int has_gpu = -2;
  own_tag_ = TagPool::own().take();
  const int own = has_gpu_runtime() ? has_gpu : own_tag_.value_or(no_tag);
  tags.assign(static_cast<std::size_t>(ranks), no_tag);
  const Word byte = channel.mpi.byte_type();
  constexpr int length = sizeof(int);
  channel.mpi.function("Allgather")(&own, length, byte, tags.data(), length, byte, communicator);
  if (const int least = std::ranges::min(tags); least < 0)
    obstacle_ = least == has_gpu ? PassedOn::gpu : PassedOn::no_tag;
  return obstacle_;
}

std::shared_ptr<const Team::Prepared> Team::recall(const ActionsKey& key) const {
  const auto found = kept_.find(key);
  return found == kept_.end() ? nullptr : found->second;
}

void Team::keep(const ActionsKey& key, const std::shared_ptr<const Prepared>& prepared) {
  constexpr Bytes bookkeeping = 256;
  const auto* const actions = std::get_if<Actions>(prepared.get());
  const Bytes size =
      bookkeeping +
      (actions == nullptr ? 0 : static_cast<Bytes>(actions->list.capacity() * sizeof(Action)));
  if (all_kept_actions + size > most_kept_actions) forget_actions();
  if (all_kept_actions + size > most_kept_actions) return;
  kept_.emplace(key, prepared);
  kept_bytes_ += size;
  all_kept_actions += size;
}

void Team::forget_actions() {
  kept_.clear();
  all_kept_actions -= std::exchange(kept_bytes_, 0);
}

}  // namespace collcast::profiler
