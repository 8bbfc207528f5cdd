#include "probes/profiler/interposition.hpp"

// Point-to-point calls, and those that start or complete requests.
namespace collcast::profiler {
namespace {

using Pending = Tracer::Pending;

/// Keys that no handle has, for the two halves of a call that makes no request of its own.
constexpr Word own_receive = 2;
constexpr Word own_send = 3;

/// Gives the library statuses to fill in where the program wants none: they resolve wildcards.
class Statuses {
 public:
  Statuses(Word given, int count) : word(given) {
    const Tracer* const tracer = present_tracer();
    if (tracer == nullptr || !tracer->mpi.ignores_status(given)) return;
    if (count > 1) several_.resize(static_cast<std::size_t>(count));
    word = reinterpret_cast<Word>(count > 1 ? several_.data() : &one_);
  }
  Statuses(const Statuses&) = delete;
  Statuses& operator=(const Statuses&) = delete;

  Word word;

 private:
  ProgramMpi::Status one_{};
  std::vector<ProgramMpi::Status> several_;
};

/// The library overwrites the handles of the requests that it completes.
std::vector<Word> handles_before(Word array, int count) {
  std::vector<Word> handles;
  const Tracer* const tracer = present_tracer();
  for (int index = 0; tracer != nullptr && array != 0 && index < count; ++index)
    handles.push_back(tracer->mpi.handle_in(array, index));
  return handles;
}

int int_at(Word place, int index = 0) { return as_pointer<const int>(place)[index]; }

Pending message(Tracer& tracer, TracedCall call, int peer, int tag, Word ranks) {
  const Tracer::SharedCommunicator communicator = tracer.communicator_of(ranks);
  if (tracer.mpi.is_nobody(peer)) return {};
  if (!communicator->is_traced) {
    tracer.add({.call = TracedCall::unpriced});
    return {};
  }
  TraceEvent event{.call = call, .communicator = communicator->number};
  if (peer < 0 || tag < 0) {
    event.flags = TraceEvent::wildcard;
  } else {
    event.peer = communicator->in_world(peer);
    event.tag = tag;
  }
  return {event, communicator};
}

template <typename Count>
Pending sending(Tracer& tracer, const Next<Count>& /*next*/, int mode, Word count, Word type,
                Word peer, Word tag, Word ranks) {
  Pending call = message(tracer, TracedCall::send, as_int(peer), as_int(tag), ranks);
  call.event.flags = mode;
  call.event.bytes = static_cast<Count>(count) * tracer.mpi.width_of(type);
  return call;
}

Pending receiving(Tracer& tracer, Word peer, Word tag, Word ranks) {
  return message(tracer, TracedCall::receive, as_int(peer), as_int(tag), ranks);
}

/// The receive whose source and tag a status gives.
Pending received(Tracer& tracer, Word status, Word ranks) {
  const ProgramMpi::Envelope envelope = tracer.mpi.envelope_in(status, 0);
  return message(tracer, TracedCall::receive, envelope.source, envelope.tag, ranks);
}

void add_blocking(Tracer& tracer, const Pending& call) {
  if (call.communicator) tracer.add(call.event);
}

/// Adds the wait for some requests. `each(close)` calls `close(handle, index of its status)`.
void add_wait(Tracer& tracer, Word statuses, const auto& each) {
  TraceEvent wait{.call = TracedCall::wait};
  each([&](Word handle, int index) { tracer.close(handle, statuses, index, wait); });
  if (!wait.first_list.empty()) wait.call = TracedCall::wait;
  if (wait.first_list.empty() && wait.call == TracedCall::wait) return tracer.add_poll();
  tracer.add(std::move(wait));
}

void add_exchange(Tracer& tracer, Pending sent, Word peer, Word status, Word ranks) {
  tracer.open(own_receive,
              tracer.mpi.is_nobody(as_int(peer)) ? Pending{} : received(tracer, status, ranks));
  tracer.open(own_send, std::move(sent));
  add_wait(tracer, status, [](const auto& close) {
    close(own_send, 0);
    close(own_receive, 0);
  });
}

template <int mode>
int on_send(Counter& counter, const auto& next, Word data, Word count, Word type, Word peer,
            Word tag, Word ranks) {
  return observe_as(
      counter, [&] { return next(data, count, type, peer, tag, ranks); },
      [&](Tracer& tracer) {
        add_blocking(tracer, sending(tracer, next, mode, count, type, peer, tag, ranks));
      });
}

/// `keep` is `Tracer::open`, or `Tracer::remember` for a persistent request.
template <auto keep, int mode>
int on_send_request(Counter& counter, const auto& next, Word data, Word count, Word type, Word peer,
                    Word tag, Word ranks, Word request) {
  return observe_as(
      counter, [&] { return next(data, count, type, peer, tag, ranks, request); },
      [&](Tracer& tracer) {
        (tracer.*keep)(tracer.mpi.handle_in(request, 0),
                       sending(tracer, next, mode, count, type, peer, tag, ranks));
      });
}

template <auto keep>
int on_receive_request(Counter& counter, const auto& next, Word data, Word count, Word type,
                       Word peer, Word tag, Word ranks, Word request) {
  return observe_as(
      counter, [&] { return next(data, count, type, peer, tag, ranks, request); },
      [&](Tracer& tracer) {
        (tracer.*keep)(tracer.mpi.handle_in(request, 0), receiving(tracer, peer, tag, ranks));
      });
}

int on_receive(Counter& counter, const auto& next, Word data, Word count, Word type, Word peer,
               Word tag, Word ranks, Word given) {
  const Statuses status(given, 1);
  return observe_as(
      counter, [&] { return next(data, count, type, peer, tag, ranks, status.word); },
      [&](Tracer& tracer) {
        if (!tracer.mpi.is_nobody(as_int(peer)))
          add_blocking(tracer, received(tracer, status.word, ranks));
      });
}

int on_sendrecv(Counter& counter, const auto& next, Word input, Word count, Word type, Word to,
                Word tag, Word output, Word most, Word output_type, Word from, Word output_tag,
                Word ranks, Word given) {
  const Statuses status(given, 1);
  return observe_as(
      counter,
      [&] {
        return next(input, count, type, to, tag, output, most, output_type, from, output_tag, ranks,
                    status.word);
      },
      [&](Tracer& tracer) {
        add_exchange(tracer, sending(tracer, next, 0, count, type, to, tag, ranks), from,
                     status.word, ranks);
      });
}

int on_sendrecv_replace(Counter& counter, const auto& next, Word data, Word count, Word type,
                        Word to, Word tag, Word from, Word output_tag, Word ranks, Word given) {
  const Statuses status(given, 1);
  return observe_as(
      counter,
      [&] { return next(data, count, type, to, tag, from, output_tag, ranks, status.word); },
      [&](Tracer& tracer) {
        add_exchange(tracer, sending(tracer, next, 0, count, type, to, tag, ranks), from,
                     status.word, ranks);
      });
}

/// The receive that follows a probe does the waiting in a replay.
int on_probe(Counter& counter, const auto& next, auto... arguments) {
  return observe_as(
      counter, [&] { return next(arguments...); }, [](Tracer& tracer) { tracer.add_poll(); });
}

/// A matched probe takes its message out of the queue, as a receive does.
void add_match(Tracer& tracer, Word peer, Word ranks, Word matched, Word status) {
  tracer.open(tracer.mpi.handle_in(matched, 0),
              tracer.mpi.is_nobody(as_int(peer)) ? Pending{} : received(tracer, status, ranks));
}

int on_matched_probe(Counter& counter, const auto& next, Word peer, Word tag, Word ranks,
                     Word matched, Word given) {
  const Statuses status(given, 1);
  return observe_as(
      counter, [&] { return next(peer, tag, ranks, matched, status.word); },
      [&](Tracer& tracer) { add_match(tracer, peer, ranks, matched, status.word); });
}

int on_matched_test(Counter& counter, const auto& next, Word peer, Word tag, Word ranks, Word flag,
                    Word matched, Word given) {
  const Statuses status(given, 1);
  return observe_as(
      counter, [&] { return next(peer, tag, ranks, flag, matched, status.word); },
      [&](Tracer& tracer) {
        int_at(flag) == 0 ? tracer.add_poll()
                          : add_match(tracer, peer, ranks, matched, status.word);
      });
}

int on_matched_receive(Counter& counter, const auto& next, Word data, Word count, Word type,
                       Word matched, Word status) {
  const std::vector<Word> handles = handles_before(matched, 1);
  return observe_as(
      counter, [&] { return next(data, count, type, matched, status); },
      [&](Tracer& tracer) {
        add_wait(tracer, status, [&](const auto& close) { close(handles.at(0), 0); });
      });
}

int on_matched_request(Counter& counter, const auto& next, Word data, Word count, Word type,
                       Word matched, Word request) {
  const std::vector<Word> handles = handles_before(matched, 1);
  return observe_as(
      counter, [&] { return next(data, count, type, matched, request); },
      [&](Tracer& tracer) { tracer.rename(handles.at(0), tracer.mpi.handle_in(request, 0)); });
}

/// Calls `act` of the tracer for each of `count` requests.
template <auto act>
int with_each_request(Counter& counter, const auto& call, Word requests, int count) {
  const std::vector<Word> handles = handles_before(requests, count);
  return observe_as(counter, call, [&](Tracer& tracer) {
    for (const Word handle : handles) (tracer.*act)(handle);
  });
}

template <auto act>
int on_request(Counter& counter, const auto& next, Word request) {
  return with_each_request<act>(
      counter, [&] { return next(request); }, request, 1);
}

int on_start_all(Counter& counter, const auto& next, Word count, Word requests) {
  return with_each_request<&Tracer::start>(
      counter, [&] { return next(count, requests); }, requests, as_int(count));
}

/// Which of a call's requests it completed: `count` of them, at `indices` or, if that is 0, the
/// first.
struct Completed {
  int count = 0;
  Word indices = 0;
};

/// `call` gets the statuses, and `outcome` is asked once it has returned.
int complete(Counter& counter, Word requests, int count, Word given, int status_count,
             const auto& call, const auto& outcome) {
  const std::vector<Word> handles = handles_before(requests, count);
  const Statuses statuses(given, status_count);
  return observe_as(
      counter, [&] { return call(statuses.word); },
      [&](Tracer& tracer) {
        const Completed done = outcome();
        add_wait(tracer, statuses.word, [&](const auto& close) {
          for (int turn = 0; turn < done.count; ++turn) {
            // MPI_UNDEFINED is negative.
            if (const int index = done.indices == 0 ? turn : int_at(done.indices, turn); index >= 0)
              close(handles.at(index), turn);
          }
        });
      });
}

int on_wait(Counter& counter, const auto& next, Word request, Word given) {
  return complete(
      counter, request, 1, given, 1, [&](Word status) { return next(request, status); },
      [] { return Completed{1}; });
}

int on_test(Counter& counter, const auto& next, Word request, Word flag, Word given) {
  return complete(
      counter, request, 1, given, 1, [&](Word status) { return next(request, flag, status); },
      [&] { return Completed{int_at(flag) == 0 ? 0 : 1}; });
}

int on_wait_all(Counter& counter, const auto& next, Word count, Word requests, Word given) {
  return complete(
      counter, requests, as_int(count), given, as_int(count),
      [&](Word statuses) { return next(count, requests, statuses); },
      [&] { return Completed{as_int(count)}; });
}

int on_test_all(Counter& counter, const auto& next, Word count, Word requests, Word flag,
                Word given) {
  return complete(
      counter, requests, as_int(count), given, as_int(count),
      [&](Word statuses) { return next(count, requests, flag, statuses); },
      [&] { return Completed{int_at(flag) == 0 ? 0 : as_int(count)}; });
}

int on_wait_any(Counter& counter, const auto& next, Word count, Word requests, Word index,
                Word given) {
  return complete(
      counter, requests, as_int(count), given, 1,
      [&](Word status) { return next(count, requests, index, status); },
      [&] {
        return Completed{1, index};
      });
}

int on_test_any(Counter& counter, const auto& next, Word count, Word requests, Word index,
                Word flag, Word given) {
  return complete(
      counter, requests, as_int(count), given, 1,
      [&](Word status) { return next(count, requests, index, flag, status); },
      [&] {
        return Completed{int_at(flag) == 0 ? 0 : 1, index};
      });
}

int on_some(Counter& counter, const auto& next, Word count, Word requests, Word done, Word indices,
            Word given) {
  return complete(
      counter, requests, as_int(count), given, as_int(count),
      [&](Word statuses) { return next(count, requests, done, indices, statuses); },
      [&] {
        return Completed{int_at(done), indices};
      });
}

constexpr int standard = 0;
constexpr int buffered = TraceEvent::buffered;
constexpr int synchronous = TraceEvent::synchronous;

}  // namespace

REPLACE_SIZED(Send, 6, on_send<standard>, ".n")
REPLACE_SIZED(Rsend, 6, on_send<standard>, ".n")
REPLACE_SIZED(Bsend, 6, on_send<buffered>, ".n")
REPLACE_SIZED(Ssend, 6, on_send<synchronous>, ".n")
REPLACE_SIZED(Isend, 7, (on_send_request<&Tracer::open, standard>), ".n")
REPLACE_SIZED(Irsend, 7, (on_send_request<&Tracer::open, standard>), ".n")
REPLACE_SIZED(Ibsend, 7, (on_send_request<&Tracer::open, buffered>), ".n")
REPLACE_SIZED(Issend, 7, (on_send_request<&Tracer::open, synchronous>), ".n")
REPLACE_SIZED(Send_init, 7, (on_send_request<&Tracer::remember, standard>), ".n")
REPLACE_SIZED(Rsend_init, 7, (on_send_request<&Tracer::remember, standard>), ".n")
REPLACE_SIZED(Bsend_init, 7, (on_send_request<&Tracer::remember, buffered>), ".n")
REPLACE_SIZED(Ssend_init, 7, (on_send_request<&Tracer::remember, synchronous>), ".n")
REPLACE_SIZED(Recv, 7, on_receive, ".n")
REPLACE_SIZED(Irecv, 7, on_receive_request<&Tracer::open>, ".n")
REPLACE_SIZED(Recv_init, 7, on_receive_request<&Tracer::remember>, ".n")
REPLACE_SIZED(Sendrecv, 12, on_sendrecv, ".n....n")
REPLACE_SIZED(Sendrecv_replace, 9, on_sendrecv_replace, ".n")
REPLACE(Probe, 4, on_probe)
REPLACE(Iprobe, 5, on_probe)
REPLACE(Mprobe, 5, on_matched_probe)
REPLACE(Improbe, 6, on_matched_test)
REPLACE_SIZED(Mrecv, 5, on_matched_receive, ".n")
REPLACE_SIZED(Imrecv, 5, on_matched_request, ".n")
REPLACE(Start, 1, on_request<&Tracer::start>)
REPLACE(Startall, 2, on_start_all)
REPLACE(Cancel, 1, on_request<&Tracer::note_cancel>)
REPLACE(Request_free, 1, on_request<&Tracer::forget>)
REPLACE(Wait, 2, on_wait)
REPLACE(Waitall, 3, on_wait_all)
REPLACE(Waitany, 4, on_wait_any)
REPLACE(Waitsome, 5, on_some)
REPLACE(Test, 3, on_test)
REPLACE(Testall, 4, on_test_all)
REPLACE(Testany, 5, on_test_any)
REPLACE(Testsome, 5, on_some)

}  // namespace collcast::profiler
