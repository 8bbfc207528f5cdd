#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace collcast::cli {

/// Splits a command line as a shell would, with quotes and variables, but runs no command in it.
std::vector<std::string> split_command(const std::string& line);

/// Runs `command` and hands each line of its output to `on_line`. Throws unless it exits with 0
/// within `timeout_s`. It does not outlive this call, nor this process.
void run_child(const std::vector<std::string>& command,
               const std::map<std::string, std::string>& environment, double timeout_s,
               const std::function<void(std::string_view)>& on_line);

}  // namespace collcast::cli
