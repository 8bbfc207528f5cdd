#include "probes/mpi/local_work.hpp"

#include <cstring>

#include "probes/mpi/sampler.hpp"

namespace collcast::probe {

void probe_local_work(const Communicator& alone, const Options& options, double budget_s,
                      Output& output) {
  const Bytes largest = (options.quick ? 16 : 64) * mebibyte;
  // Zeros are ordinary numbers in every datatype, and stay so under every operation.
  std::vector<char> from(largest);
  std::vector<char> to(largest);
  std::vector<Trial> trials;
  const auto add = [&](const Measurement& label, const std::function<void()>& action) {
    trials.push_back({label, [=](int repeats) {
                        return time_us([&] {
                                 for (int repeat = 0; repeat < repeats; ++repeat) action();
                               }) /
                               repeats;
                      }});
  };
  for (Bytes bytes = largest; bytes >= 8; bytes /= (bytes > 64 * kibibyte ? 2 : 4)) {
    add({.kind = Probe::local_copy, .bytes = bytes},
        [&, bytes] { std::memcpy(to.data(), from.data(), bytes); });
    using enum Datatype;
    for (const auto& choice : {std::pair(float64, Op::sum),
                               {float32, Op::sum},
                               {int64, Op::sum},
                               {int32, Op::sum},
                               {int8, Op::sum},
                               {float64, Op::max},
                               {float64, Op::product}}) {
      add({.kind = Probe::local_reduce,
           .bytes = bytes,
           .datatype = choice.first,
           .op = choice.second},
          [&, bytes, choice] {
            MPI_Reduce_local(from.data(), to.data(), mpi_count(bytes / width_of(choice.first)),
                             mpi_type(choice.first), mpi_op(choice.second));
          });
    }
  }
  sample(alone, trials,
         {budget_s, options.least_samples.value_or(5), options.seed, "reduction and copying"},
         [&](const Measurement& row) { output.add(row); });
}

}  // namespace collcast::probe
