#include "probes/profiler/steering/service.hpp"

#include <cstring>
#include <utility>

#include "collectives/algorithms/uneven.hpp"
#include "collectives/schedule/buffers.hpp"
#include "collectives/schedule/programs.hpp"

namespace collcast::profiler {
namespace {

/// With the others, which of two equal zeros or NaNs is kept depends on the order.
bool is_symmetric(Op op) {
  return op == Op::sum || op == Op::product || op == Op::logical || op == Op::bitwise;
}

Bytes rounded_to_lines(Bytes bytes) {
  constexpr Bytes cache_line = 64;
  return ceil_div(bytes, cache_line) * cache_line;
}

}  // namespace

Service::Service(const Channel& channel, Team& team, const SteeredCall& call, const Choice& choice)
    : channel_(channel), team_(team), call_(call), choice_(choice) {
  const Collective collective = call.call.collective;
  if (call.sent.blocks > 0) sent_ = Shape(channel, call.sent.datatype);
  if (call.received.blocks > 0)
    received_ = call.sent.blocks > 0 && sent_.datatype == call.received.datatype
                    ? sent_
                    : Shape(channel, call.received.datatype);
  if (call.sent.blocks == 0) sent_ = received_;
  const auto is_null = [&](const CallersBuffer& buffer, const Shape& shape) {
    return buffer.blocks > 0 && buffer.address == 0 && shape.is_dense &&
           buffer.count * shape.width > 0;
  };
  Call what{.collective = collective, .root = call.root};
  if (is_reduction(collective)) {
    // An empty call of our own shows whether the library takes this operation for this datatype.
    char nothing = 0;
    if (channel.allreduce(channel.in_place, &nothing, 0, sent_.datatype, call.op, channel.self) !=
        0)
      obstacle = PassedOn::faulty;
  }
  if (is_null(call.sent, sent_) || is_null(call.received, received_)) obstacle = PassedOn::faulty;
  if (obstacle) return;
  is_input_in_result_ = call.is_in_place && collective != Collective::alltoall &&
                        collective != Collective::reduce_scatter &&
                        collective != Collective::scatter;

  if (call.call.form == PlannedCall::Form::uneven) {
    if (collective == Collective::alltoall) return;
    packed_starts_ = {0};
    for (Rank member = 0; member < team.ranks; ++member)
      packed_starts_.push_back(packed_starts_.back() +
                               call.entry(call.received.counts, member) * received_.width);
    prepared_ = std::make_shared<const Team::Prepared>(prepare_allgatherv());
  } else {
    what.set_bytes(call.bytes);
    unit_ = width_of(what.datatype);
    if (is_reduction(collective) && call.bytes > 0) {
      // Only here do all ranks have the same elements, and only here must those stay whole.
      unit_ = sent_.width;
      what.count = call.bytes / unit_;
      what.datatype = default_datatype(unit_);
      what.op = channel.mpi.op_of(call.op);
    }
    const Team::ActionsKey key{&choice, what.count, unit_, call.root,
                               2 * static_cast<int>(what.op) + static_cast<int>(call.is_in_place)};
    prepared_ = team.recall(key);
    if (!prepared_)
      team.keep(key, prepared_ = std::make_shared<const Team::Prepared>(prepare(what)));
  }
  const auto* const reason = std::get_if<PassedOn>(prepared_.get());
  if (reason != nullptr) obstacle = *reason;
}

Team::Prepared Service::prepare(const Call& call) const {
  const Seating& seating = *team_.seating;
  if (call_.bytes >
      std::numeric_limits<int>::max() / (is_sized_per_block(call.collective) ? team_.ranks : 1))
    return PassedOn::too_large;
  Choice choice = choice_;
  choice.segment_bytes = ceil_div(choice.segment_bytes * width_of(call.datatype), unit_);
  const auto planned = planned_schedule(call, seating, choice);
  if (const auto* const reason = std::get_if<PassedOn>(&planned)) return *reason;
  const auto& schedule = std::get<Schedule>(planned);
  const Rank seat = seating.seat_of[team_.rank];
  const auto homes_of = [&](Side side, Address start) {
    std::vector<Home> homes;
    for (const Holding& each : holdings_of(schedule, seat, side))
      homes.push_back(
          {each.range,
           start + (each.other == nobody ? 0 : seating.member_at[each.other] * call.count)});
    return homes;
  };
  const Address input =
      !is_input_in_result_
          ? Address{Area::input}
          : Address{Area::output,
                    is_sized_per_block(call.collective) ? team_.rank * call.count : 0};
  Homes homes{buffer_length(schedule), homes_of(Side::input, input), {}, is_symmetric(call.op)};
  // The root of a Bcast may not be allowed to write to its buffer.
  if (call_.received.blocks > 0) homes.outputs = homes_of(Side::result, {Area::output});
  return actions_for(program_of(schedule, seat), homes);
}

// The schedule of an Allgather of one element from each rank, with each stretched to its block.
Team::Prepared Service::prepare_allgatherv() const {
  const Seating& seating = *team_.seating;
  const Bytes total = packed_starts_.back();
  if (total == 0 || total > std::numeric_limits<int>::max())
    return total == 0 ? PassedOn::too_short : PassedOn::too_large;
  Homes homes{total};
  std::vector<Bytes> starts = {0};
  for (const Rank member : seating.member_at) {
    const Range block{starts.back(), packed_starts_[member + 1] - packed_starts_[member]};
    const Address home{Area::output,
                       received_.is_dense
                           ? call_.entry(call_.received.offsets, member) * received_.width
                           : packed_starts_[member]};
    homes.outputs.push_back({block, home});
    if (member == team_.rank)
      homes.inputs.push_back({block, is_input_in_result_ ? home : Address{Area::input}});
    starts.push_back(block.first + block.count);
  }
  Program program = program_of(
      std::get<Schedule>(planned_schedule({Collective::allgather, {}, 1}, seating, choice_)),
      seating.seat_of[team_.rank]);
  const auto start_of = [&](Elements block) {
    return block / team_.ranks * total + starts[block % team_.ranks];
  };
  for (Operation& operation : program) {
    Range& range = operation.range;
    range = {start_of(range.first), start_of(range.first + range.count) - start_of(range.first)};
  }
  return actions_for(program, homes);
}

int Service::convert_result(char* packed, bool packs) const {
  const CallersBuffer& buffer = call_.received;
  const auto convert = [&](Word array, Elements count, char* bytes) {
    return packs ? received_.pack(channel_, array, count, bytes)
                 : received_.unpack(channel_, bytes, array, count);
  };
  if (packed_starts_.empty()) return convert(buffer.address, buffer.blocks * buffer.count, packed);
  FirstError error;
  for (Rank member = 0; member < team_.ranks; ++member)
    error(convert(buffer.address + call_.entry(buffer.offsets, member) * received_.extent,
                  call_.entry(buffer.counts, member), packed + packed_starts_[member]));
  return error.code();
}

int Service::run() const {
  if (!prepared_) return run_alltoallv();
  const auto& actions = std::get<Actions>(*prepared_);
  const CallersBuffer& result = call_.received;
  const bool is_input_overwritten = call_.is_in_place && !is_input_in_result_ && result.blocks > 0;
  const CallersBuffer input = is_input_overwritten
                                  ? CallersBuffer{result.address, result.count, 0, team_.ranks}
                                  : call_.sent;
  const bool is_uneven = !packed_starts_.empty();
  const Bytes own_bytes =
      is_uneven ? packed_starts_[team_.rank + 1] - packed_starts_[team_.rank] : call_.bytes;
  const Bytes result_bytes = is_uneven ? packed_starts_.back() : result.blocks * call_.bytes;
  // The other ranks are served all the same, so that none of them hangs.
  const bool is_input_unlike = input.blocks > 0 && input.count * sent_.width != own_bytes;
  const bool is_result_short =
      !is_uneven && result.count * received_.width * result.blocks < result_bytes;

  const bool packs_input =
      input.blocks > 0 && (!sent_.is_dense || is_input_unlike ||
                           (result.blocks > 0 && input.address == result.address));
  const bool packs_result = result.blocks > 0 && (!received_.is_dense || is_result_short);
  const Bytes request_bytes = rounded_to_lines(actions.requests * static_cast<Bytes>(sizeof(Word)));
  const Bytes scratch_bytes = rounded_to_lines(actions.scratch * unit_);
  const Bytes input_bytes = packs_input ? rounded_to_lines(input.blocks * own_bytes) : 0;
  const Workspace space(request_bytes + scratch_bytes + input_bytes +
                        (packs_result ? result_bytes : 0));
  char* const scratch = space.data() + request_bytes;
  char* const from = packs_input ? scratch + scratch_bytes : as_pointer<char>(input.address);
  char* const to =
      packs_result ? scratch + scratch_bytes + input_bytes : as_pointer<char>(result.address);

  FirstError error;
  if (is_input_unlike || is_result_short) error(channel_.truncation_error);
  if (is_input_unlike) std::memset(from, 0, input_bytes);
  if (packs_input && !is_input_unlike)
    error(sent_.pack(channel_, input.address, input.blocks * input.count, from));
  if (packs_result && is_input_in_result_) error(convert_result(to, true));
  error(perform(actions, {from, to, scratch}, reinterpret_cast<Word*>(space.data())));
  if (packs_result && !is_result_short) error(convert_result(to, false));
  return error.code();
}

int Service::perform(const Actions& actions, const std::array<char*, 3>& areas,
                     Word* requests) const {
  const auto at = [&](Address address) {
    return areas[static_cast<std::size_t>(address.area)] + address.offset * unit_;
  };
  const Word byte = channel_.mpi.byte_type();
  std::fill_n(requests, actions.requests, channel_.mpi.null_request());
  FirstError error;
  for (const Action& action : actions.list) {
    const auto length = static_cast<int>(action.count * unit_);
    const Rank member = action.peer == nobody ? nobody : team_.seating->member_at[action.peer];
    Word* const request = requests + action.request;
    switch (action.verb) {
      case Action::Verb::receive:
        error(channel_.start_receive(at(action.to), length, byte, team_.world_ranks[member],
                                     team_.tags[team_.rank], channel_.world, request));
        break;
      case Action::Verb::send:
        error(channel_.start_send(at(action.from), length, byte, team_.world_ranks[member],
                                  team_.tags[member], channel_.world, request));
        break;
      case Action::Verb::wait:
        error(channel_.wait(request, channel_.ignored_status));
        break;
      case Action::Verb::copy:
        std::memmove(at(action.to), at(action.from), length);
        break;
      case Action::Verb::reduce:
        error(sent_.reduce(channel_, at(action.from), at(action.to), action.count, call_.op));
        break;
    }
  }
  return error.code();
}

// Each message is one of the caller's blocks, so it is sent with the caller's own datatype.
int Service::run_alltoallv() const {
  FirstError error;
  std::vector<Word> requests;
  requests.reserve(2 * static_cast<std::size_t>(team_.ranks));
  const auto start = [&](bool sends, Rank member) {
    const CallersBuffer& buffer = sends ? call_.sent : call_.received;
    const Shape& shape = sends ? sent_ : received_;
    const Word block = buffer.address + call_.entry(buffer.offsets, member) * shape.extent;
    const Elements count = call_.entry(buffer.counts, member);
    if (count * shape.width == 0) return;
    Word* const request = &requests.emplace_back(channel_.mpi.null_request());
    const int tag = team_.tags[sends ? member : team_.rank];
    if (call_.has_large_counts && !std::in_range<int>(count)) {
      const ProgramMpi::Function large = channel_.mpi.function(sends ? "Isend_c" : "Irecv_c");
      return error(large.address == nullptr
                       ? channel_.other_error
                       : large(block, count, shape.datatype, team_.world_ranks[member], tag,
                               channel_.world, request));
    }
    error((sends ? channel_.start_send : channel_.start_receive)(
        block, static_cast<int>(count), shape.datatype, team_.world_ranks[member], tag,
        channel_.world, request));
  };
  const auto finish = [&] {
    for (Word& request : requests) error(channel_.wait(&request, channel_.ignored_status));
    requests.clear();
  };
  UnevenParts parts{team_.rank, team_.ranks};
  for (Rank member = 0; member < team_.ranks; ++member) {
    parts.sent.push_back({member, std::abs(call_.entry(call_.sent.counts, member) * sent_.width)});
    parts.received.push_back(
        {member, std::abs(call_.entry(call_.received.counts, member) * received_.width)});
  }
  start(false, team_.rank);
  start(true, team_.rank);
  for (const Operation& operation :
       uneven_program(parse_named<UnevenAlgorithm>(choice_.algorithm), parts)) {
    const bool sends = operation.type == Operation::Type::send;
    sends || operation.type == Operation::Type::receive ? start(sends, operation.peer) : finish();
  }
  finish();
  return error.code();
}

}  // namespace collcast::profiler
