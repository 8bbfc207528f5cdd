#include "probes/mpi/library_call.hpp"

#include <cstring>

#include "collectives/algorithms/patterns.hpp"
#include "collectives/schedule/buffers.hpp"
#include "probes/mpi/elements.hpp"

namespace collcast::probe {
namespace {

constexpr std::int64_t value_range = 101;

/// What `rank` holds at `position` of a schedule's buffer before the call.
std::int64_t initial_value(Rank rank, Elements position) {
  return (std::int64_t{31} * rank + position) % value_range;
}

}  // namespace

LibraryCall::LibraryCall(const Problem& problem, int rank, Workspace& space)
    : problem_(problem), rank_(rank), space_(space) {
  if (problem.collective == Collective::reduce_scatter)
    counts_.assign(problem.ranks(), mpi_count(problem.count));
  const auto size = static_cast<std::size_t>(std::max(input_count(), output_count()) *
                                             width_of(problem.datatype));
  // Input and output must be different addresses even when both are empty.
  space.input.resize(std::max(space.input.size(), size + 1));
  space.output.resize(space.input.size());
}

Elements LibraryCall::input_count() const { return input_range(problem_, rank_).count; }
Elements LibraryCall::output_count() const { return result_range(problem_, rank_).count; }

Elements LibraryCall::input_position(Elements index) const {
  if (problem_.collective != Collective::alltoall)
    return input_range(problem_, rank_).first + index;
  return wrap(index / problem_.count - rank_, problem_.ranks()) * problem_.count +
         index % problem_.count;
}

Elements LibraryCall::output_position(Elements index) const {
  if (problem_.collective != Collective::alltoall)
    return result_range(problem_, rank_).first + index;
  return wrap(rank_ - index / problem_.count, problem_.ranks()) * problem_.count +
         index % problem_.count;
}

void LibraryCall::prepare() const {
  const Bytes width = width_of(problem_.datatype);
  std::memset(space_.output.data(), -1, output_count() * width);
  with_element_type(problem_.datatype, [&]<typename Element>(Element) {
    for (Elements index = 0, count = input_count(); index < count; ++index) {
      const auto value = static_cast<Element>(initial_value(rank_, input_position(index)));
      std::memcpy(&space_.input[index * width], &value, sizeof value);
    }
  });
  if (problem_.collective == Collective::bcast)
    std::memcpy(space_.output.data(), space_.input.data(), input_count() * width);
}

void LibraryCall::run(const Communicator& ranks) const {
  const void* const input = space_.input.data();
  void* const output = space_.output.data();
  const int count = mpi_count(problem_.count);
  MPI_Datatype type = mpi_type(problem_.datatype);
  MPI_Comm comm = ranks.handle();
  const int root = problem_.root;
  switch (problem_.collective) {
    case Collective::allreduce:
      MPI_Allreduce(input, output, count, type, MPI_SUM, comm);
      break;
    case Collective::reduce:
      MPI_Reduce(input, output, count, type, MPI_SUM, root, comm);
      break;
    case Collective::barrier:
      MPI_Barrier(comm);
      break;
    case Collective::scatter:
      MPI_Scatter(input, count, type, output, count, type, root, comm);
      break;
    case Collective::gather:
      MPI_Gather(input, count, type, output, count, type, root, comm);
      break;
    case Collective::allgather:
      MPI_Allgather(input, count, type, output, count, type, comm);
      break;
    case Collective::alltoall:
      MPI_Alltoall(input, count, type, output, count, type, comm);
      break;
    case Collective::reduce_scatter:
      MPI_Reduce_scatter(input, output, counts_.data(), type, MPI_SUM, comm);
      break;
    default:
      MPI_Bcast(output, count, type, root, comm);
      break;
  }
}

bool LibraryCall::has_right_result() const {
  std::array<std::int64_t, value_range> sums{};
  for (Elements position = 0; position < value_range; ++position) {
    for (Rank rank = 0; rank < problem_.ranks(); ++rank)
      sums.at(position) += initial_value(rank, position);
  }
  const bool from_root =
      problem_.collective == Collective::bcast || problem_.collective == Collective::scatter;
  bool right = true;
  with_element_type(problem_.datatype, [&]<typename Element>(Element value) {
    for (Elements index = 0, count = output_count(); index < count && right; ++index) {
      const Elements position = output_position(index);
      const Rank origin = from_root ? problem_.root : static_cast<Rank>(index / problem_.count);
      const std::int64_t expected = is_reduction(problem_.collective)
                                        ? sums.at(position % value_range)
                                        : initial_value(origin, position);
      std::memcpy(&value, &space_.output[index * sizeof value], sizeof value);
      // What a sum does when it overflows its type is the library's business.
      const bool overflows = static_cast<std::int64_t>(static_cast<Element>(expected)) != expected;
      right = overflows || value == static_cast<Element>(expected);
    }
  });
  return right;
}

}  // namespace collcast::probe
