#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/launching/input_relay.hpp"

namespace collcast::cli {

/// Splits a command line as a shell would, with quotes and variables, but runs no command in it.
std::vector<std::string> split_command(const std::string& line);

struct Ending {
  int status = 0;  ///< As a shell gives it: 128 more than a signal that ended the program.
  double seconds = 0;
  bool is_signalled = false;
  bool is_timed_out = false;
  bool is_interrupted = false;  ///< collcast itself was told to stop, and stopped the program.

  [[nodiscard]] bool is_success() const { return status == 0 && !is_timed_out; }
};

struct RunOptions {
  double timeout_s = 0;
  /// The program's standard input is ours, or what `relay` passes it, or else empty.
  bool shares_input = false;
  InputRelay* relay = nullptr;
  /// A signal that would end collcast, as at a job's time limit, then ends only the program.
  bool outlives_signal = false;
};

/// Runs `command` to its end or its timeout, and hands its output to `on_output` as it comes. It
/// does not outlive this call, nor this process.
Ending run_program(const std::vector<std::string>& command,
                   const std::map<std::string, std::string>& environment, const RunOptions& options,
                   const std::function<void(std::string_view)>& on_output);

/// Runs `command` and hands each line of its output to `on_line`. Throws unless it exits with 0
/// within `timeout_s`.
void run_child(const std::vector<std::string>& command,
               const std::map<std::string, std::string>& environment, double timeout_s,
               const std::function<void(std::string_view)>& on_line);

}  // namespace collcast::cli
