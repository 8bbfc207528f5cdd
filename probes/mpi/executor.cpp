#include "probes/mpi/executor.hpp"

#include <cstring>
#include <random>

#include "collectives/schedule/buffers.hpp"
#include "collectives/schedule/programs.hpp"

namespace collcast::probe {

Executor::Executor(const Schedule& schedule, const Communicator& ranks, Workspace& space,
                   const std::string& switch_address)
    : ranks_(ranks),
      space_(space),
      datatype_(schedule.problem.datatype),
      width_(width_of(datatype_)) {
  if (schedule.switches > 0) join_switches(schedule, switch_address);
  const auto homes_in = [&](Side side, Area area) {
    std::vector<Home> homes;
    for (const Holding& each : holdings_of(schedule, ranks.rank(), side))
      homes.push_back({each.range, {area, std::max(0, each.other) * each.range.count}});
    return homes;
  };
  actions_ = actions_for(program_of(schedule, ranks.rank()),
                         {buffer_length(schedule), homes_in(Side::input, Area::input),
                          homes_in(Side::result, Area::output), true});
  requests_.resize(actions_.requests, MPI_REQUEST_NULL);
  output_.resize(result_range(schedule.problem, ranks.rank()).count * width_);
  scratch_.resize(actions_.scratch * width_);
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

char* Executor::pointer_to(Address address) {
  Buffer& area = address.area == Area::input    ? space_.input
                 : address.area == Area::output ? output_
                                                : scratch_;
  return area.data() + address.offset * width_;
}

// The way up and the way back are one exchange, made when the result is awaited.
void Executor::exchange_with_switch(const Action& action) {
  std::deque<std::vector<char>>& sent = sent_to_switch_[action.peer];
  const Bytes bytes = action.count * width_;
  if (action.verb == Action::Verb::send)
    sent.emplace_back(pointer_to(action.from), pointer_to(action.from) + bytes);
  if (action.verb != Action::Verb::wait) return;
  std::ranges::copy(sent.at(0), pointer_to(action.to));
  sent.pop_front();
  switches_.at(action.peer).sum(pointer_to(action.to), bytes, datatype_);
}

void Executor::run() {
  constexpr int tag = 3;
  MPI_Datatype type = mpi_type(datatype_);
  for (const Action& action : actions_.list) {
    const int count = mpi_count(action.count);
    if (action.peer >= ranks_.size()) {
      exchange_with_switch(action);
      continue;
    }
    switch (action.verb) {
      case Action::Verb::receive:
        MPI_Irecv(pointer_to(action.to), count, type, action.peer, tag, ranks_.handle(),
                  &requests_[action.request]);
        break;
      case Action::Verb::send:
        MPI_Isend(pointer_to(action.from), count, type, action.peer, tag, ranks_.handle(),
                  &requests_[action.request]);
        break;
      case Action::Verb::wait:
        MPI_Wait(&requests_[action.request], MPI_STATUS_IGNORE);
        break;
      case Action::Verb::copy:
        std::memcpy(pointer_to(action.to), pointer_to(action.from), count * width_);
        break;
      case Action::Verb::reduce:
        MPI_Reduce_local(pointer_to(action.from), pointer_to(action.to), count, type, MPI_SUM);
        break;
    }
  }
}

bool Executor::matches_library() const {
  return std::equal(output_.begin(), output_.end(), space_.output.begin());
}

}  // namespace collcast::probe
