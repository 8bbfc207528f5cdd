#include "collectives/schedule/buffers.hpp"

namespace collcast {

std::vector<Range> pieces_of(const Range& range, Elements buffer_count) {
  std::vector<Range> pieces;
  Elements position = range.first;
  for (Elements left = range.count; left > 0;) {
    position %= buffer_count;
    const Elements count =
        std::min({left, range.run == 0 ? left : range.run, buffer_count - position});
    pieces.push_back({position, count});
    position += count + range.run;
    left -= count;
  }
  return pieces;
}

Range input_range(const Problem& problem, Rank rank) {
  switch (problem.collective) {
    case Collective::pingpong:
    case Collective::bcast:
    case Collective::scatter:
      return {0, rank == problem.root ? problem.buffer_count() : 0};
    case Collective::gather:
    case Collective::allgather:
      return {rank * problem.count, problem.count};
    default:
      return {0, problem.buffer_count()};
  }
}

Range result_range(const Problem& problem, Rank rank) {
  switch (problem.collective) {
    case Collective::reduce:
    case Collective::gather:
      return {0, rank == problem.root ? problem.buffer_count() : 0};
    case Collective::scatter:
    case Collective::reduce_scatter:
      return {rank * problem.count, problem.count};
    default:
      return {0, problem.buffer_count()};
  }
}

}  // namespace collcast
