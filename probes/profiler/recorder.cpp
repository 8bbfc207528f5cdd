#include "probes/profiler/recorder.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <utility>

#include "probes/profiler/settings.hpp"
#include "probes/profiler/summary.hpp"

namespace collcast::profiler {
namespace {

constexpr double for_ever_s = std::numeric_limits<double>::infinity();
/// Between alignments a known drift keeps clocks to about a microsecond.
constexpr double alignment_period_s = 1;

const double loaded_s = local_s();

std::string setting(const char* variable) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is read once, in MPI_Init.
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

}  // namespace

Counter::Counter(const char* function) : name(function), next(first.load()) {
  while (!first.compare_exchange_weak(next, this)) {
  }
}

Recorder::Recorder(std::string path)
    : path_(std::move(path)), measures_waits_(setting(wait_variable) != "0") {
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key_, this);
  PMPI_Comm_dup(MPI_COMM_WORLD, &world_);
  int size = 0;
  PMPI_Comm_size(world_, &size);
  const Seat own{std::hash<std::string>()(host_name()), clock_identity()};
  seats_.resize(static_cast<std::size_t>(size));
  PMPI_Allgather(&own, sizeof own, MPI_BYTE, seats_.data(), sizeof own, MPI_BYTE, world_);
  if (measures_waits_ && !group_of(world_).shares_clock) job_clock_.align(world_);
}

void Recorder::start() {
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI_Comm_get_parent(&parent);
  // A spawned job would write over its parent's profile.
  if (std::string path = setting(output_variable); !path.empty() && parent == MPI_COMM_NULL)
    active = new Recorder(std::move(path));
}

void Recorder::finish() {
  // It is not deleted: MPI_Finalize may still call `forget`.
  Recorder* const recorder = active.exchange(nullptr);
  if (recorder == nullptr) return;
  const double total_s = local_s() - loaded_s;
  recorder->settle_all();
  const Rank per_node = recorder->group_of(recorder->world_).ranks_per_node;
  write_summary(recorder->world_, recorder->path_,
                {std::move(recorder->tally_), total_s, recorder->impossible_s_,
                 recorder->measures_waits_, per_node});
  PMPI_Comm_free(&recorder->world_);
}

int Recorder::forget(MPI_Comm /*ranks*/, int /*key*/, void* group, void* recorder) {
  Recorder& self = *static_cast<Recorder*>(recorder);
  self.drain(*static_cast<Group*>(group));
  const std::scoped_lock lock(self.lock_);
  self.groups_.erase(static_cast<Group*>(group)->place);
  return MPI_SUCCESS;
}

Recorder::Group* Recorder::find(MPI_Comm ranks) const {
  Group* group = nullptr;
  int is_known = 0;
  PMPI_Comm_get_attr(ranks, key_, static_cast<void*>(&group), &is_known);
  return is_known != 0 ? group : nullptr;
}

Recorder::Group& Recorder::group_of(MPI_Comm ranks) {
  if (Group* const known = find(ranks)) return *known;
  std::unique_lock lock(lock_);
  Group& group = groups_.emplace_front(Group{.handle = ranks});
  group.place = groups_.begin();
  lock.unlock();
  int is_between_groups = 0;
  PMPI_Comm_test_inter(ranks, &is_between_groups);
  group.is_between_groups = is_between_groups != 0;
  PMPI_Comm_rank(ranks, &group.rank);
  PMPI_Comm_size(ranks, &group.size);
  if (!group.is_between_groups) locate(group);
  PMPI_Comm_set_attr(ranks, key_, &group);
  return group;
}

void Recorder::locate(Group& group) const {
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Group all = MPI_GROUP_NULL;
  PMPI_Comm_group(group.handle, &members);
  PMPI_Comm_group(world_, &all);
  std::vector<int> ranks(static_cast<std::size_t>(group.size));
  std::vector<int> in_job(ranks.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  PMPI_Group_translate_ranks(members, group.size, ranks.data(), all, in_job.data());
  PMPI_Group_free(&members);
  PMPI_Group_free(&all);
  // Ranks of another job keep no record, and would not answer.
  group.is_between_groups = std::ranges::count(in_job, MPI_UNDEFINED) > 0;
  if (group.is_between_groups) return;
  std::map<std::uint64_t, Rank> count_on;
  for (const int rank : in_job) {
    group.ranks_per_node = std::max(group.ranks_per_node, ++count_on[seats_[rank].node]);
    group.shares_clock = group.shares_clock && seats_[rank].clock == seats_[in_job[0]].clock;
  }
  if (group.ranks_per_node > 1 && seats_[in_job[1]].node != seats_[in_job[0]].node)
    group.placement = Placement::cyclic;
}

CommonClock Recorder::clock_of(const Group& group) {
  const std::scoped_lock lock(lock_);
  return group.shares_clock ? CommonClock() : group.clock.value_or(job_clock_);
}

void Recorder::keep_clock_aligned(Group& group) {
  if (group.shares_clock) return;
  CommonClock clock = clock_of(group);
  double age_s = clock.age_s();
  PMPI_Allreduce(MPI_IN_PLACE, &age_s, 1, MPI_DOUBLE, MPI_MAX, group.handle);
  if (age_s < alignment_period_s) return;
  clock.align(group.handle);
  const std::scoped_lock lock(lock_);
  if (group.size == std::ssize(seats_)) {
    job_clock_ = clock;
  } else {
    group.clock = clock;
  }
}

void Recorder::drain(Group& group) {
  const std::scoped_lock lock(lock_);
  impossible_s_ += group.arrivals.drain(
      [&](const CallKind& kind, const Amounts& amounts) { tally_.add(kind, amounts); });
}

bool Recorder::record(MPI_Comm ranks, const std::function<CallKind(int, int)>& describe,
                      double entered_s, double left_s) {
  Group& group = group_of(ranks);
  if (group.is_between_groups) return false;
  CallKind kind = describe(group.rank, group.size);
  kind.ranks = group.size;
  kind.ranks_per_node = group.ranks_per_node;
  kind.placement = group.placement;
  if (!group.arrivals.add({kind, entered_s, left_s})) return true;
  if (measures_waits_) {
    keep_clock_aligned(group);
    group.arrivals.post(ranks, clock_of(group));
    group.arrivals.complete(for_ever_s);
  }
  drain(group);
  return true;
}

bool Recorder::release(MPI_Comm ranks, double patience_s) {
  Group* const group = ranks == MPI_COMM_NULL || !measures_waits_ ? nullptr : find(ranks);
  if (group == nullptr) return true;
  group->arrivals.post(ranks, clock_of(*group));
  free_the_settled();
  if (group->arrivals.complete(patience_s)) return true;
  const std::scoped_lock lock(lock_);
  unfreed_.push_back(group);
  return false;
}

// Freeing comes back to `release`, which then finds nothing to wait for.
void Recorder::free_the_settled() {
  std::unique_lock lock(lock_);
  std::vector<Group*> waiting = std::exchange(unfreed_, {});
  lock.unlock();
  std::erase_if(waiting, [](Group* group) {
    MPI_Comm handle = group->handle;
    return group->arrivals.complete(0) && PMPI_Comm_free(&handle) == MPI_SUCCESS;
  });
  lock.lock();
  unfreed_.insert(unfreed_.end(), waiting.begin(), waiting.end());
}

void Recorder::settle_all() {
  if (measures_waits_) {
    keep_clock_aligned(group_of(world_));
    // All are begun before any is awaited, since the ranks know them in different orders.
    for (Group& group : groups_) group.arrivals.post(group.handle, clock_of(group));
    for (Group& group : groups_) group.arrivals.complete(for_ever_s);
    free_the_settled();
  }
  for (Group& group : groups_) drain(group);
}

}  // namespace collcast::profiler
