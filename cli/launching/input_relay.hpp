#pragma once

#include <poll.h>

#include <string>

namespace collcast::cli {

/// Passes our standard input to programs that cannot read it themselves: a terminal, which would
/// stop a launcher outside its foreground, or a pipe that several runs need. It keeps what it has
/// passed, so each run gets the input from its start.
class InputRelay {
 public:
  void rewind() { sent_ = 0; }

  /// What to wait for before `pass_to` can go on.
  [[nodiscard]] pollfd awaited(int pipe) const;

  /// Writes what there is to the pipe, which must not block. False once there will be no more.
  bool pass_to(int pipe);

 private:
  std::string text_;
  std::size_t sent_ = 0;
  bool has_ended_ = false;
};

}  // namespace collcast::cli
