#pragma once

#include <map>

#include "collectives/schedule/schedule.hpp"
#include "probes/mpi/library_call.hpp"
#include "probes/mpi/switch_protocol.hpp"

namespace collcast::probe {

/// Runs one rank's part of a schedule over MPI point-to-point calls.
class Executor {
 public:
  /// The input is that of `library`, and the result is compared with its output.
  Executor(const Schedule& schedule, const Communicator& ranks, const LibraryCall& library,
           Workspace& space, const std::string& switch_address);

  void load_input();
  void run();
  [[nodiscard]] bool matches_library() const;

 private:
  struct Message {
    MPI_Request request = MPI_REQUEST_NULL;
    std::vector<Range> pieces;
    std::vector<char> staged;  ///< What arrives, or what leaves in several pieces.
  };

  void join_switches(const Schedule& schedule, const std::string& address);
  void perform(std::size_t index);
  void take_in(const Operation& wait, const Message& message);
  char* address(Elements position) { return buffer_.data() + position * width_; }

  const Communicator& ranks_;
  const LibraryCall& library_;
  Workspace& space_;
  Datatype datatype_;
  Bytes width_;
  Program program_;
  std::vector<Message> messages_;       ///< One for each operation.
  std::vector<std::size_t> posted_by_;  ///< For each wait, its receive.
  std::vector<std::size_t> open_sends_;
  std::map<Rank, SwitchClient> switches_;
  std::vector<char> buffer_;
  std::vector<char> set_aside_;
};

}  // namespace collcast::probe
