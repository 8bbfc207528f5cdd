#include "probes/mpi/executor.hpp"

#include <cstring>
#include <deque>
#include <map>

#include "collectives/schedule/buffers.hpp"
#include "collectives/schedule/programs.hpp"
#include "probes/mpi/sampler.hpp"

namespace collcast::probe {

Executor::Executor(const Schedule& schedule, const Communicator& ranks, const LibraryCall& library,
                   Workspace& space, const std::string& switch_address)
    : ranks_(ranks),
      library_(library),
      space_(space),
      datatype_(schedule.problem.datatype),
      width_(width_of(datatype_)),
      program_(program_of(schedule, ranks.rank())),
      messages_(program_.size()),
      posted_by_(program_.size()),
      buffer_(schedule.problem.buffer_count() * width_),
      set_aside_(buffer_.size()) {
  if (schedule.switches > 0) join_switches(schedule, switch_address);
  std::map<Rank, std::deque<std::size_t>> posted;
  for (std::size_t index = 0; index < program_.size(); ++index) {
    const Operation& operation = program_[index];
    Message& message = messages_[index];
    message.pieces = pieces_of(operation.range, schedule.problem.buffer_count());
    if (operation.type == Operation::Type::wait) {
      posted_by_[index] = posted[operation.peer].at(0);
      posted[operation.peer].pop_front();
    } else if (operation.type == Operation::Type::receive) {
      posted[operation.peer].push_back(index);
    }
    if (operation.type == Operation::Type::receive ||
        (operation.type == Operation::Type::send && message.pieces.size() > 1)) {
      message.staged.resize(operation.range.count * width_);
    }
  }
}

void Executor::join_switches(const Schedule& schedule, const std::string& address) {
  const Collective collective = schedule.problem.collective;
  if (address.empty() ||
      (collective != Collective::allreduce && collective != Collective::barrier)) {
    throw Error(schedule.algorithm + " runs for allreduce and barrier only, and needs --switch");
  }
  std::random_device entropy;
  std::uint64_t group = std::uniform_int_distribution<std::uint64_t>()(entropy);
  MPI_Bcast(&group, 1, MPI_UINT64_T, 0, ranks_.handle());
  for (Rank endpoint = ranks_.size(); endpoint < schedule.endpoints(); ++endpoint) {
    Program leaders = program_of(schedule, endpoint);
    std::erase_if(leaders, [](const Operation& operation) {
      return operation.type != Operation::Type::wait;
    });
    const auto own = std::ranges::find(leaders, ranks_.rank(), &Operation::peer);
    if (own != leaders.end())
      switches_.try_emplace(endpoint, address, group + endpoint, own - leaders.begin(),
                            leaders.size());
  }
}

void Executor::load_input() {
  for (Elements index = 0, count = library_.input_count(); index < count; ++index) {
    std::memcpy(address(library_.input_position(index)), &space_.input[index * width_], width_);
  }
}

void Executor::run() {
  for (std::size_t index = 0; index < program_.size(); ++index) perform(index);
}

void Executor::perform(std::size_t index) {
  constexpr int tag = 3;
  const Operation& operation = program_[index];
  Message& message = messages_[index];
  const int count = mpi_count(operation.range.count);
  if (operation.peer >= ranks_.size()) {
    // The way up and the way back are one exchange, made when the result is awaited.
    if (operation.type == Operation::Type::wait)
      switches_.at(operation.peer).sum(address(operation.range.first), count * width_, datatype_);
    return;
  }
  switch (operation.type) {
    case Operation::Type::receive:
      MPI_Irecv(message.staged.data(), count, mpi_type(datatype_), operation.peer, tag,
                ranks_.handle(), &message.request);
      break;
    case Operation::Type::send: {
      const bool is_one_piece = message.pieces.size() == 1;
      char* next = message.staged.data();
      for (const Range& piece : message.pieces) {
        if (!is_one_piece) next = std::copy_n(address(piece.first), piece.count * width_, next);
      }
      MPI_Isend(is_one_piece ? address(message.pieces[0].first) : message.staged.data(), count,
                mpi_type(datatype_), operation.peer, tag, ranks_.handle(), &message.request);
      open_sends_.push_back(index);
      break;
    }
    case Operation::Type::finish_sends:
      for (const std::size_t send : open_sends_)
        MPI_Wait(&messages_[send].request, MPI_STATUS_IGNORE);
      open_sends_.clear();
      break;
    case Operation::Type::wait:
      MPI_Wait(&messages_[posted_by_[index]].request, MPI_STATUS_IGNORE);
      take_in(operation, messages_[posted_by_[index]]);
      break;
    case Operation::Type::reduce:
      for (const Range& piece : message.pieces) {
        MPI_Reduce_local(&set_aside_[piece.first * width_], address(piece.first),
                         mpi_count(piece.count), mpi_type(datatype_), MPI_SUM);
      }
      break;
    case Operation::Type::copy:
      std::copy_n(buffer_.begin(), count * width_, set_aside_.begin());
      break;
    case Operation::Type::compute:
      pause_for(operation.duration_us);
      break;
  }
}

void Executor::take_in(const Operation& wait, const Message& message) {
  const char* next = message.staged.data();
  for (const Range& piece : message.pieces) {
    const Bytes bytes = piece.count * width_;
    if (wait.arrival == Arrival::displace)
      std::copy_n(address(piece.first), bytes, &set_aside_[piece.first * width_]);
    if (is_reducing(wait.arrival)) {
      MPI_Reduce_local(next, address(piece.first), mpi_count(piece.count), mpi_type(datatype_),
                       MPI_SUM);
    } else {
      std::copy_n(next, bytes, address(piece.first));
    }
    next += bytes;
  }
}

bool Executor::matches_library() const {
  for (Elements index = 0, count = library_.output_count(); index < count; ++index) {
    if (std::memcmp(&buffer_[library_.output_position(index) * width_],
                    &space_.output[index * width_], width_) != 0)
      return false;
  }
  return true;
}

}  // namespace collcast::probe
