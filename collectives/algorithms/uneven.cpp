#include "collectives/algorithms/uneven.hpp"

#include <algorithm>
#include <map>
#include <span>

namespace collcast {
namespace {

/// Posts the receives and the sends, and then waits for all. A part that stays at home costs
/// nothing.
void append_exchange(Program& program, Rank rank, std::span<const PeerBytes> sent,
                     std::span<const PeerBytes> received, Arrival arrival = Arrival::keep) {
  using Type = Operation::Type;
  const auto travels = [&](const PeerBytes& part) { return part.peer != rank && part.bytes > 0; };
  const auto append = [&](Type type, std::span<const PeerBytes> parts) {
    for (const PeerBytes& part : parts) {
      if (travels(part))
        program.push_back(
            {.type = type, .arrival = arrival, .peer = part.peer, .range = {0, part.bytes}});
    }
  };
  append(Type::receive, received);
  const std::size_t first_send = program.size();
  append(Type::send, sent);
  if (std::ranges::any_of(received, travels)) {
    for (std::size_t index = first_send; index < program.size(); ++index)
      program[index].duplex = Duplex::two_way;
  }
  if (program.size() > first_send) program.push_back({.type = Type::finish_sends});
  append(Type::wait, received);
}

void append_pairwise(Program& program, const UnevenParts& parts) {
  std::map<Rank, std::pair<PeerBytes, PeerBytes>> steps;
  for (const PeerBytes& part : parts.sent)
    steps[(part.peer - parts.rank + parts.ranks) % parts.ranks].first = part;
  for (const PeerBytes& part : parts.received)
    steps[(parts.rank - part.peer + parts.ranks) % parts.ranks].second = part;
  for (const auto& [distance, step] : steps)
    append_exchange(program, parts.rank, {&step.first, 1}, {&step.second, 1});
}

void append_allgatherv(Program& program, const UnevenParts& parts, bool is_ring) {
  const Rank rank = parts.rank;
  const Rank ranks = parts.ranks;
  std::vector<Bytes> blocks(static_cast<std::size_t>(ranks));
  for (const PeerBytes& part : parts.received) blocks[part.peer] = part.bytes;
  const auto wrapped = [&](Rank other) { return (other + 2 * ranks) % ranks; };
  const auto bytes_of = [&](Rank first, Rank count) {
    Bytes sum = 0;
    for (Rank block = first; block < first + count; ++block) sum += blocks[wrapped(block)];
    return sum;
  };
  const auto exchange = [&](PeerBytes sent, PeerBytes received) {
    append_exchange(program, rank, {&sent, 1}, {&received, 1});
  };
  for (Rank step = 0; is_ring && step + 1 < ranks; ++step)
    exchange({wrapped(rank + 1), bytes_of(rank - step, 1)},
             {wrapped(rank - 1), bytes_of(rank - step - 1, 1)});
  for (Rank distance = 1; !is_ring && distance < ranks; distance *= 2) {
    const Rank count = std::min(distance, ranks - distance);
    exchange({wrapped(rank - distance), bytes_of(rank, count)},
             {wrapped(rank + distance), bytes_of(rank + distance, count)});
  }
}

}  // namespace

std::vector<UnevenAlgorithm> algorithms_of(Uneven collective) {
  using enum UnevenAlgorithm;
  if (collective == Uneven::alltoallv) return {linear, pairwise};
  return collective == Uneven::allgatherv ? std::vector{ring, bruck} : std::vector{linear, in_turn};
}

UnevenAlgorithm usual_algorithm(Uneven collective, const Library& library, Rank ranks,
                                Bytes total_bytes) {
  using enum UnevenAlgorithm;
  // MPICH's threshold. Open MPI's depends on the ranks too, and is taken to be the same.
  constexpr Bytes long_allgatherv_bytes = 80 * kibibyte;
  if (collective == Uneven::allgatherv) return total_bytes < long_allgatherv_bytes ? bruck : ring;
  if (library.family != Family::openmpi) return linear;
  if (collective != Uneven::alltoallv) return in_turn;
  return ranks < 4 || (ranks >= 64 && ranks < 128) || (ranks >= 256 && ranks < 1024) ? pairwise
                                                                                     : linear;
}

Program uneven_program(UnevenAlgorithm algorithm, const UnevenParts& parts) {
  Program program;
  if (algorithm == UnevenAlgorithm::linear) {
    append_exchange(program, parts.rank, parts.sent, parts.received);
  } else if (algorithm == UnevenAlgorithm::in_turn) {
    for (const PeerBytes& part : parts.sent) append_exchange(program, parts.rank, {&part, 1}, {});
    for (const PeerBytes& part : parts.received)
      append_exchange(program, parts.rank, {}, {&part, 1});
  } else if (algorithm == UnevenAlgorithm::pairwise) {
    append_pairwise(program, parts);
  } else {
    append_allgatherv(program, parts, algorithm == UnevenAlgorithm::ring);
  }
  return program;
}

Program scan_program(const Library& library, Rank rank, Rank ranks, Bytes bytes) {
  Program program;
  const auto part = [&](Rank peer) {
    return std::array{PeerBytes{peer, peer >= 0 && peer < ranks ? bytes : 0}};
  };
  if (library.family == Family::openmpi) {
    append_exchange(program, rank, {}, part(rank - 1), Arrival::reduce_left);
    append_exchange(program, rank, part(rank + 1), {});
    return program;
  }
  for (Rank bit = 1; bit < ranks; bit *= 2)
    append_exchange(program, rank, part(rank ^ bit), part(rank ^ bit), Arrival::reduce_left);
  return program;
}

}  // namespace collcast
