#include "probes/profiler/steering/steered_call.hpp"

namespace collcast::profiler {

SteeredCall::SteeredCall(const Channel& channel, PlannedCall what, Signature signature,
                         const CollectiveArguments& arguments, Rank rank, Rank ranks)
    : call(what),
      has_large_counts(arguments.has_large_counts),
      communicator(arguments.words.back()) {
  const ProgramMpi& mpi = channel.mpi;
  const std::span<const Word> words = arguments.words;
  const auto buffer = [&](std::size_t address, std::size_t count, std::size_t type, Rank blocks) {
    return CallersBuffer{
        words[address],
        has_large_counts ? static_cast<Elements>(words[count]) : as_int(words[count]), words[type],
        blocks};
  };
  const auto uneven = [&](std::size_t first) {
    return CallersBuffer{words[first],    0, words[first + 3], ranks, words[first + 1],
                         words[first + 2]};
  };
  const auto at_root = [&](Rank blocks) {
    root = as_int(words[words.size() - 2]);
    return root == rank ? blocks : 0;
  };
  switch (signature) {
    case Signature::barrier:
      return;
    case Signature::bcast:
      sent = buffer(0, 1, 2, at_root(1));
      received = buffer(0, 1, 2, 1 - sent.blocks);
      break;
    case Signature::allreduce:
    case Signature::reduce:
    case Signature::reduce_scatter:
    case Signature::reduce_scatter_block:
      sent = buffer(0, 2, 3, what.collective == Collective::reduce_scatter ? ranks : 1);
      received = buffer(1, 2, 3, signature == Signature::reduce ? at_root(1) : 1);
      op = mpi.handle(words[4]);
      if (op == 0 || op == channel.null_op) obstacle = PassedOn::faulty;
      break;
    case Signature::gather:
    case Signature::allgather:
      sent = buffer(0, 1, 2, 1);
      received = buffer(3, 4, 5, signature == Signature::gather ? at_root(ranks) : ranks);
      break;
    case Signature::scatter:
    case Signature::alltoall:
      sent = buffer(0, 1, 2, signature == Signature::scatter ? at_root(ranks) : ranks);
      received = buffer(3, 4, 5, signature == Signature::scatter ? 1 : ranks);
      break;
    default:
      sent = signature == Signature::allgatherv ? buffer(0, 1, 2, 1) : uneven(0);
      received = uneven(signature == Signature::allgatherv ? 3 : 4);
      if (received.counts == 0 || received.offsets == 0) obstacle = PassedOn::faulty;
  }
  if (signature == Signature::reduce_scatter) {
    sent.count = received.count = words[2] == 0 ? -1 : entry(words[2], 0);
    for (Rank other = 1; other < ranks && sent.count >= 0; ++other) {
      if (entry(words[2], other) != sent.count) obstacle = PassedOn::uneven_blocks;
    }
  }
  CallersBuffer& may_be_left_out = signature == Signature::scatter ? received : sent;
  const CallersBuffer& other = signature == Signature::scatter ? sent : received;
  is_in_place = may_be_left_out.address == channel.in_place;
  if (is_in_place) may_be_left_out.blocks = 0;
  if (root < 0 || root >= ranks || (is_in_place && other.blocks == 0)) obstacle = PassedOn::faulty;
  for (const CallersBuffer* const each : {&sent, &received}) {
    if (each->blocks > 0 &&
        (each->count < 0 || each->address == channel.in_place || mpi.handle(each->datatype) == 0 ||
         mpi.is_null_datatype(each->datatype)))
      obstacle = PassedOn::faulty;
  }
  if (obstacle == PassedOn::faulty) return;
  if (signature == Signature::alltoallv) {
    if (is_in_place) obstacle = PassedOn::in_place;
    if (!is_in_place && (sent.counts == 0 || sent.offsets == 0)) obstacle = PassedOn::faulty;
    return;
  }
  const CallersBuffer& sized = other.blocks > 0 ? other : may_be_left_out;
  Elements count = sized.count;
  for (Rank block = 0; signature == Signature::allgatherv && block < ranks; ++block) {
    if (entry(received.counts, block) < 0) obstacle = PassedOn::faulty;
    count += entry(received.counts, block);
  }
  if (__builtin_mul_overflow(count, mpi.width_of(sized.datatype), &bytes)) bytes = max_bytes;
  if (signature == Signature::allgatherv) bytes = ceil_div(bytes, ranks);
  bytes = std::clamp<Bytes>(bytes, 0, max_bytes);
}

}  // namespace collcast::profiler
