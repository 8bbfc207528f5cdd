#pragma once

#include <deque>
#include <map>

#include "collectives/schedule/actions.hpp"
#include "probes/mpi/library_call.hpp"
#include "probes/mpi/switch_protocol.hpp"

namespace collcast::probe {

/// Runs one rank's part of a schedule over MPI point-to-point calls.
class Executor {
 public:
  /// The input is that of the library's call in `space`, and the result is compared with its
  /// output.
  Executor(const Schedule& schedule, const Communicator& ranks, Workspace& space,
           const std::string& switch_address);

  void run();
  [[nodiscard]] bool matches_library() const;

 private:
  void join_switches(const Schedule& schedule, const std::string& address);
  void exchange_with_switch(const Action& action);
  char* pointer_to(Address address);

  const Communicator& ranks_;
  Workspace& space_;
  Datatype datatype_;
  Bytes width_;
  Actions actions_;
  std::vector<MPI_Request> requests_;
  std::map<Rank, SwitchClient> switches_;
  std::map<Rank, std::deque<std::vector<char>>> sent_to_switch_;
  Buffer output_;
  Buffer scratch_;
};

}  // namespace collcast::probe
