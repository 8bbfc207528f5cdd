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
    position += range.stride > 0 ? range.stride : count + range.run;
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

Elements buffer_length(const Schedule& schedule) {
  return schedule.problem.buffer_count() * (schedule.pairs ? schedule.problem.ranks() : 1);
}

std::vector<Holding> holdings_of(const Schedule& schedule, Rank rank, Side side) {
  const Problem& problem = schedule.problem;
  const Elements count = problem.count;
  const Rank ranks = problem.ranks();
  const bool is_input = side == Side::input;
  const Range whole = is_input ? input_range(problem, rank) : result_range(problem, rank);
  if (whole.count == 0) return {};
  if (whole.count == count) return {{whole}};
  std::vector<Holding> holdings;
  holdings.reserve(static_cast<std::size_t>(ranks));
  for (Rank other = 0; other < ranks; ++other) {
    const auto [from, to] = is_input ? std::pair(rank, other) : std::pair(other, rank);
    const Elements block = schedule.pairs ? schedule.pairs->block_of(from, to)
                           : problem.collective == Collective::alltoall
                               ? (to - from + ranks) % ranks
                               : other;
    holdings.push_back({{block * count, count}, other});
  }
  return holdings;
}

}  // namespace collcast
