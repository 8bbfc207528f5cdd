#include "probes/mpi/local_work.hpp"

#include <cstring>
#include <memory>

#include "probes/mpi/buffer.hpp"
#include "probes/mpi/sampler.hpp"

namespace collcast::probe {
namespace {

// Below the first, moving a few cache lines is lost in the scatter of a message's time. Above the
// second, the data has left the cores' own caches.
constexpr Bytes least_shared_bytes = 4 * kibibyte;
constexpr Bytes most_shared_bytes = 4 * mebibyte;

double mean_us(int repeats, const std::function<void()>& action) {
  return time_us([&] {
           for (int repeat = 0; repeat < repeats; ++repeat) action();
         }) /
         repeats;
}

class LocalWork {
 public:
  // Zeros are ordinary numbers in every datatype, and stay so under every operation.
  LocalWork(const Communicator& ranks, Bytes largest)
      : ranks_(ranks), from_(largest), to_(largest) {}

  double copy_us(Bytes bytes, int repeats) {
    return leads() ? mean_us(repeats, [&] { std::memcpy(to_.data(), from_.data(), bytes); }) : 0;
  }

  /// Of data that has just come from the other core.
  double reduce_us(Bytes bytes, Datatype datatype, Op op, int repeats) {
    const auto reduce = [&] {
      MPI_Reduce_local(from_.data(), to_.data(), mpi_count(bytes / width_of(datatype)),
                       mpi_type(datatype), mpi_op(op));
    };
    if (!is_shared(bytes)) return leads() ? mean_us(repeats, reduce) : 0;
    double total_us = 0;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      pass(bytes, !leads(), from_);
      if (leads()) total_us += time_us(reduce);
    }
    return total_us / repeats;
  }

  /// What filling a buffer costs more when it is allocated and freed in each call.
  double first_touch_us(Bytes bytes, int repeats) {
    if (!leads()) return 0;
    // Through this pointer, the compiler cannot see that nothing reads the buffer.
    void* (*const volatile fill)(void*, int, std::size_t) = std::memset;
    const double kept_us = mean_us(repeats, [&] { fill(to_.data(), 0, bytes); });
    const double new_us = mean_us(repeats, [&] {
      std::allocator<char> allocator;
      char* const scratch = allocator.allocate(bytes);
      fill(scratch, 0, bytes);
      allocator.deallocate(scratch, bytes);
    });
    return std::max(0.0, new_us - kept_us);
  }

  /// A collective's ranks leave a barrier at different moments, and its first message finds no
  /// receiver polling for it, as that of a ping-pong does. Needs two ranks.
  double call_overhead_us(Bytes bytes, int repeats) {
    const double round_trip_us = mean_us(repeats, [&] {
      pass(bytes, leads(), to_);
      pass(bytes, !leads(), to_);
    });
    double lone_us = 0;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      ranks_.synchronise();
      lone_us += time_us([&] { pass(bytes, !leads(), to_); }) / repeats;
    }
    return std::max(0.0, lone_us - round_trip_us / 2);
  }

 private:
  /// One message between the two ranks, of which one `sends`.
  void pass(Bytes bytes, bool sends, Buffer& into) {
    if (sends) {
      MPI_Send(from_.data(), mpi_count(bytes), MPI_BYTE, peer(), 0, ranks_.handle());
    } else {
      MPI_Recv(into.data(), mpi_count(bytes), MPI_BYTE, peer(), 0, ranks_.handle(),
               MPI_STATUS_IGNORE);
    }
  }

  [[nodiscard]] bool leads() const { return ranks_.rank() == 0; }
  [[nodiscard]] int peer() const { return ranks_.rank() ^ 1; }
  [[nodiscard]] bool is_shared(Bytes bytes) const {
    return ranks_.size() > 1 && bytes >= least_shared_bytes && bytes <= most_shared_bytes;
  }

  const Communicator& ranks_;
  Buffer from_;
  Buffer to_;
};

}  // namespace

void probe_local_work(const Communicator& ranks, const Options& options, double budget_s,
                      Output& output) {
  const Bytes largest = (options.quick ? 16 : 64) * mebibyte;
  LocalWork work(ranks, largest);
  std::vector<Trial> trials;
  for (Bytes bytes = largest; bytes >= 8; bytes /= (bytes > 64 * kibibyte ? 2 : 4)) {
    trials.push_back({{.kind = Probe::local_copy, .bytes = bytes},
                      [&, bytes](int repeats) { return work.copy_us(bytes, repeats); }});
    trials.push_back({{.kind = Probe::first_touch, .bytes = bytes},
                      [&, bytes](int repeats) { return work.first_touch_us(bytes, repeats); }});
    using enum Datatype;
    for (const auto& choice : {std::pair(float64, Op::sum),
                               {float32, Op::sum},
                               {int64, Op::sum},
                               {int32, Op::sum},
                               {int8, Op::sum},
                               {float64, Op::max},
                               {float64, Op::product}}) {
      trials.push_back({{.kind = Probe::local_reduce,
                         .bytes = bytes,
                         .datatype = choice.first,
                         .op = choice.second},
                        [&, bytes, choice](int repeats) {
                          return work.reduce_us(bytes, choice.first, choice.second, repeats);
                        }});
    }
  }
  const auto time_all = [&](const std::vector<Trial>& some, double share, int least_samples,
                            const char* title) {
    sample(ranks, some,
           {share * budget_s, options.least_samples.value_or(least_samples), options.seed, title},
           [&](const Measurement& row) { output.add(row); });
  };
  constexpr double share_of_calls = 0.1;
  time_all(trials, 1 - share_of_calls, 5, "reduction and copying");
  if (ranks.size() < 2) return;
  // Of short messages, whose own time does not drown the difference. It needs many more samples
  // than the long copies leave time for.
  std::vector<Trial> calls;
  for (Bytes bytes = 8; bytes <= 128; bytes *= 2) {
    calls.push_back({{.kind = Probe::call_overhead, .bytes = bytes},
                     [&, bytes](int repeats) { return work.call_overhead_us(bytes, repeats); }});
  }
  time_all(calls, share_of_calls, 50, "entering a call");
}

}  // namespace collcast::probe
