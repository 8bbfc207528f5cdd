#include "probes/profiler/recorder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "probes/profiler/clock.hpp"
#include "probes/profiler/record/settings.hpp"

namespace collcast::profiler {
namespace {

constexpr std::uint64_t lanes = 16;
constexpr std::size_t most_numbered_kinds = 1 << 16;

const double loaded_s = local_s();

/// So many calls of a kind are all stamped. Of later ones a falling share is, so that their number
/// grows only with the logarithm of the run. A larger job has more ranks to read, and so fewer.
double stamped_in_full(Rank job_ranks) { return std::clamp(16384.0 / job_ranks, 16.0, 256.0); }

/// A killed job loses what came after the last write: at first a moment, later a fiftieth of it.
std::chrono::duration<double> pause_between_writes() {
  return std::chrono::duration<double>(std::clamp((local_s() - loaded_s) / 50, 0.1, 60.0));
}

}  // namespace

Counter::Counter(const char* function) : name(function), next(first.load()) {
  while (!first.compare_exchange_weak(next, this)) {
  }
}

Recorder::Recorder(const ProgramMpi& library, int file, bool measures_waits)
    : mpi(library),
      tracer(setting(trace_variable).empty()
                 ? nullptr
                 : std::make_unique<Tracer>(mpi, setting(trace_variable))),
      measures_waits_(measures_waits),
      key_(mpi.new_key([](Word, int, void* communicator, void*) {
        delete static_cast<Communicator*>(communicator);
        return 0;
      })),
      facts_{.rank = mpi.rank_in(mpi.world()),
             .job_ranks = mpi.size_of(mpi.world()),
             .clock = clock_identity(),
             .wall_offset_s = wall_offset_s()} {
  mpi.host().copy(facts_.host.data(), facts_.host.size() - 1);
  mpi.version().copy(facts_.library.data(), facts_.library.size() - 1);
  communicator_of(mpi.world());
  // The writer takes none of the program's signals, and one that a write raises goes unheard.
  sigset_t all{};
  sigset_t own{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &own);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
      &own, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
  writer_ = std::jthread([this, file](const std::stop_token& stop) { keep_writing(stop, file); });
}

void Recorder::start() noexcept try {
  const std::string path = setting(records_variable);
  const ProgramMpi* const mpi = path.empty() ? nullptr : ProgramMpi::find();
  // A spawned job would write over its parent's records.
  if (mpi == nullptr || mpi->was_spawned()) return;
  // It is never deleted, so a program that exits without MPI_Finalize leaves the writer its data.
  if (const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC); file >= 0)
    active = new Recorder(*mpi, file, setting(wait_variable) != "0");
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "collcast profiler: this rank is not recorded: %s\n", error.what());
}

void Recorder::finish() {
  Recorder* const recorder = active.exchange(nullptr);
  if (recorder == nullptr) return;
  if (recorder->tracer) recorder->tracer->finish();
  recorder->writer_.request_stop();
  recorder->writer_.join();
}

void Recorder::keep_writing(const std::stop_token& stop, int file) {
  RecordPart part(file, facts_.rank);
  std::mutex idle;
  std::condition_variable_any alarm;
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock(idle);
    alarm.wait_for(lock, stop, pause_between_writes(), [] { return false; });
    is_last = stop.stop_requested();
    write(part, is_last);
  }
  close(file);
}

void Recorder::write(RecordPart& part, bool has_finished) {
  Snapshot snapshot{facts_};
  snapshot.facts.total_s = local_s() - loaded_s;
  snapshot.facts.written_s = local_s() + facts_.wall_offset_s;
  snapshot.facts.has_finished = has_finished;
  for (const Counter* counter = Counter::first; counter != nullptr; counter = counter->next) {
    CounterRow row{.amounts = {.calls = static_cast<double>(counter->calls),
                               .time_s = static_cast<double>(counter->time_ns) / 1e9},
                   .commutes = counter->commutes};
    std::string_view(counter->name).copy(row.name.data(), row.name.size() - 1);
    if (row.amounts.calls > 0) snapshot.counters.push_back(row);
  }
  std::unique_lock lock(lock_);
  snapshot.groups = groups_;
  snapshot.mixed.assign(mixed_.begin(), mixed_.end());
  for (const auto& [kind, amounts] : tally_.rows()) snapshot.rows.push_back({kind, amounts});
  const std::vector<Stamp> stamps = std::exchange(new_stamps_, {});
  lock.unlock();
  part.write(std::move(snapshot), stamps);
}

Recorder::Communicator& Recorder::communicator_of(Word handle) {
  if (void* const known = mpi.attribute(handle, key_)) return *static_cast<Communicator*>(known);
  auto* const communicator = new Communicator;
  mpi.set_attribute(handle, key_, communicator);
  return *communicator;
}

void Recorder::note_creation(Word parent, Word child) {
  Communicator& origin = communicator_of(parent);
  const std::uint64_t lane = (origin.lane + ++origin.children) % lanes;
  if (!mpi.is_null_communicator(child)) communicator_of(child).lane = lane;
}

void Recorder::locate(Word handle, Communicator& communicator) {
  communicator.is_located = true;
  const std::optional<std::vector<int>> ranks =
      mpi.joins_two_groups(handle) ? std::nullopt : mpi.world_ranks_of(handle);
  communicator.is_between_groups = !ranks;
  if (!ranks) return;
  communicator.rank = mpi.rank_in(handle);
  communicator.size = static_cast<int>(ranks->size());
  std::uint64_t members = 0;
  for (const int rank : *ranks) members = mix(members, rank);
  const std::scoped_lock lock(lock_);
  if (groups_.size() < most_groups && group_of_members_.try_emplace(members, groups_.size()).second)
    groups_.push_back({members, communicator.rank, communicator.size});
  if (const auto known = group_of_members_.find(members); known != group_of_members_.end())
    communicator.group = known->second;
}

std::optional<Stamp> Recorder::identify(const Communicator& communicator, const CallKind& kind) {
  if (!communicator.group) return std::nullopt;
  const std::uint64_t like_calls =
      mix(mix(mix(kind.members, communicator.lane), static_cast<std::uint64_t>(kind.collective)),
          std::bit_width(static_cast<std::uint64_t>(kind.bytes)));
  if (calls_so_far_.size() >= most_numbered_kinds && !calls_so_far_.contains(like_calls))
    return std::nullopt;
  const std::uint64_t number = ++calls_so_far_[like_calls];
  return Stamp{.call = mix(like_calls, number),
               .bytes = kind.bytes,
               .weight = static_cast<float>(
                   std::ceil(static_cast<double>(number) / stamped_in_full(facts_.job_ranks))),
               .group = *communicator.group,
               .collective = kind.collective};
}

bool Recorder::record(Word handle, const std::function<Described(int, int)>& describe,
                      double entered_s, double left_s) {
  Communicator& communicator = communicator_of(handle);
  if (!communicator.is_located) locate(handle, communicator);
  if (communicator.is_between_groups) return false;
  auto [kind, datatypes, is_mixed] = describe(communicator.rank, communicator.size);
  kind.ranks = communicator.size;
  const std::scoped_lock lock(lock_);
  if (communicator.group) kind.members = groups_[*communicator.group].members;
  tally_.add(kind, {1, static_cast<double>(kind.bytes), left_s - entered_s});
  std::optional<Stamp> stamp = identify(communicator, kind);
  if (is_mixed || !stamp) mixed_.insert(kind.collective);
  if (!stamp) return true;
  groups_[stamp->group].datatypes.at(static_cast<std::size_t>(kind.collective)) +=
      mix(stamp->call, datatypes);
  // Each rank draws the same lot for a call.
  if (measures_waits_ && stamps_ < most_stamps &&
      stamp->call % static_cast<std::uint64_t>(stamp->weight) == 0) {
    stamp->entered_s = entered_s;
    stamp->time_s = static_cast<float>(left_s - entered_s);
    new_stamps_.push_back(*stamp);
    ++stamps_;
  }
  return true;
}

}  // namespace collcast::profiler
