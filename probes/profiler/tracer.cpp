#include "probes/profiler/tracer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <csignal>
#include <utility>

#include "models/checksum.hpp"
#include "probes/profiler/clock.hpp"

namespace collcast::profiler {
namespace {

constexpr std::size_t block_bytes = 16 * kibibyte;
/// Asking the kernel takes about a microsecond, so only a longer stretch is worth it.
constexpr double least_core_wait_s = 100e-6;
/// Less between two polls is the loop that polls, and not work.
constexpr double least_work_between_polls_s = 1e-6;
/// Polls are written once there has been this much work between them.
constexpr std::int64_t work_between_written_polls_ns = 20'000;

std::int64_t nanoseconds(double seconds) { return std::llround(std::max(0.0, seconds) * 1e9); }

std::uint64_t checksum_of_ranks(const std::vector<int>& ranks) {
  std::uint64_t sum = 0;
  for (const int rank : ranks) sum = mix(sum, rank);
  return sum;
}

/// Past a limit on the file's size, the write fails and the program is sent no signal.
bool write_quietly(int file, std::string_view bytes) {
  const int programs_errno = errno;
  sigset_t too_large{};
  sigset_t own{};
  sigemptyset(&too_large);
  sigaddset(&too_large, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &too_large, &own);
  const bool is_written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  const timespec at_once{};
  if (!is_written) sigtimedwait(&too_large, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &own, nullptr);
  errno = programs_errno;
  return is_written;
}

}  // namespace

Tracer::Tracer(const ProgramMpi& library, const std::string& folder)
    : mpi(library),
      file_(::open((folder + "/" + std::to_string(mpi.rank_in(mpi.world()))).c_str(),
                   O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR)),
      key_(mpi.new_key([](Word, int, void* communicator, void*) {
        delete static_cast<SharedCommunicator*>(communicator);
        return 0;
      })),
      block_(mpi.host()) {
  flush();
  new_core_wait_ns();
  latest_call_s_ = written_up_to_s_ = local_s();
}

CallTimes Tracer::enter() {
  const double now_s = local_s();
  return {now_s, 0, now_s - latest_call_s_ > least_core_wait_s ? new_core_wait_ns() : 0};
}

Tracer::Turn::Turn(Tracer& tracer, const CallTimes& times) : tracer_(tracer), lock_(tracer.lock_) {
  tracer.times_ = times;
  // A wait for a core inside the call is no part of the computing that follows.
  if (times.left_s - times.entered_s > least_core_wait_s) new_core_wait_ns();
}

Tracer::Turn::~Turn() {
  tracer_.times_.reset();
  if (tracer_.block_.size() >= block_bytes) tracer_.flush();
  tracer_.latest_call_s_ = local_s();
}

void Tracer::add(TraceEvent event) {
  if (const std::optional<CallTimes> times = std::exchange(times_, std::nullopt)) {
    const double begin_s = std::max(times->entered_s, written_up_to_s_);
    // The tracer's own work after a poll is not the program's.
    const bool is_spinning = is_polling_ && begin_s - latest_call_s_ < least_work_between_polls_s;
    event.computing_ns = is_spinning ? 0 : nanoseconds(begin_s - written_up_to_s_);
    event.core_wait_ns = std::min(times->core_wait_ns, event.computing_ns);
    event.call_ns = nanoseconds(times->left_s - written_up_to_s_) - event.computing_ns;
    event.call_ns = std::max<std::int64_t>(0, event.call_ns);
    written_up_to_s_ = std::max(written_up_to_s_, times->left_s);
  }
  is_polling_ = event.call == TracedCall::poll;
  if (is_polling_) {
    polls_.computing_ns += event.computing_ns;
    polls_.core_wait_ns += event.core_wait_ns;
    polls_.call_ns += event.call_ns;
    if (polls_.computing_ns < work_between_written_polls_ns) return;
  }
  if (polls_.computing_ns + polls_.call_ns > 0) append_event(block_, std::exchange(polls_, {}));
  if (!is_polling_) append_event(block_, event);
}

void Tracer::add_poll() { add({.call = TracedCall::poll}); }

void Tracer::finish() {
  CallTimes times = enter();
  times.left_s = times.entered_s;
  const Turn turn(*this, times);
  add({.call = TracedCall::finalize});
  flush();
  ::close(std::exchange(file_, -1));
}

void Tracer::flush() {
  std::string framed;
  append_block(framed, block_);
  block_.clear();
  // A trace with a hole in it would mislead, so one that is cut short stays so.
  if (file_ >= 0 && !write_quietly(file_, framed)) ::close(std::exchange(file_, -1));
}

Tracer::SharedCommunicator Tracer::communicator_of(Word handle) {
  if (mpi.handle(handle) == mpi.world()) return world_;
  if (void* const known = mpi.attribute(handle, key_))
    return *static_cast<SharedCommunicator*>(known);
  auto expected = expected_copies_.extract(mpi.handle(handle));
  auto* const kept = new SharedCommunicator(expected ? expected.mapped() : define(handle));
  mpi.set_attribute(handle, key_, kept);
  return *kept;
}

void Tracer::expect_copy(Word original, Word copy) { expected_copies_[copy] = define(original); }

/// Making a communicator is collective, so all its ranks agree on how many they have made of the
/// same members. That count and the members are its name.
Tracer::SharedCommunicator Tracer::define(Word handle) {
  const bool joins = mpi.joins_two_groups(handle);
  const std::optional<std::vector<int>> own = mpi.world_ranks_of(handle);
  const std::optional<std::vector<int>> peers = joins ? mpi.world_ranks_of(handle, true) : own;
  if (!own || !peers) return std::make_shared<const Communicator>(Communicator{.is_traced = false});
  const std::uint64_t members = checksum_of_ranks(*own) + (joins ? checksum_of_ranks(*peers) : 0);
  TraceEvent event{
      .call = TracedCall::communicator,
      .tag = static_cast<std::int64_t>(mix(members, ++made_of_members_[members]) >> 1)};
  if (!joins && mpi.rank_in(handle) == 0) event.first_list.assign(own->begin(), own->end());
  append_event(block_, event);
  return std::make_shared<const Communicator>(Communicator{++communicators_, true, joins, *peers});
}

void Tracer::open(Word handle, Pending call) {
  OpenRequest& request = open_.emplace(handle, OpenRequest{})->second;
  if (!call.communicator) return;
  request.number = requests_++;
  if (call.event.has(TraceEvent::wildcard)) request.wildcard_of = call.communicator;
  call.event.flags |= TraceEvent::nonblocking;
  add(std::move(call.event));
}

void Tracer::remember(Word handle, Pending call) { persistent_[handle] = std::move(call); }

void Tracer::start(Word handle) {
  if (const auto known = persistent_.find(handle); known != persistent_.end())
    open(handle, known->second);
}

void Tracer::rename(Word message, Word request) {
  const auto matched = open_.lower_bound(message);
  if (matched == open_.end() || matched->first != message) return;
  open_.emplace(request, matched->second);
  open_.erase(matched);
}

void Tracer::forget(Word handle) {
  persistent_.erase(handle);
  if (const auto oldest = open_.lower_bound(handle);
      oldest != open_.end() && oldest->first == handle)
    open_.erase(oldest);
}

void Tracer::note_cancel(Word handle) {
  if (const auto oldest = open_.lower_bound(handle);
      oldest != open_.end() && oldest->first == handle)
    oldest->second.may_be_cancelled = true;
}

void Tracer::close(Word handle, Word statuses, int index, TraceEvent& wait) {
  const auto oldest = open_.lower_bound(handle);
  if (oldest == open_.end() || oldest->first != handle) {
    // It was made by a call that has no model, unless it was not active.
    if (!mpi.is_null_request(handle) && !persistent_.contains(handle))
      wait.call = TracedCall::unpriced;
    return;
  }
  const OpenRequest request = std::move(open_.extract(oldest).mapped());
  if (!request.number) return;
  const std::int64_t age = requests_ - *request.number;
  wait.first_list.push_back(age);
  if (!request.wildcard_of && !request.may_be_cancelled) return;
  const ProgramMpi::Envelope envelope = mpi.envelope_in(statuses, index);
  if (envelope.is_cancelled) {
    wait.second_list.insert(wait.second_list.end(), {age, TraceEvent::cancelled, 0});
  } else if (request.wildcard_of) {
    wait.second_list.insert(wait.second_list.end(),
                            {age, request.wildcard_of->in_world(envelope.source), envelope.tag});
  }
}

}  // namespace collcast::profiler
