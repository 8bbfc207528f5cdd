#pragma once

#include <string>
#include <thread>

namespace collcast::cli {

/// If standard error is a terminal, keeps one line there about work that has run for over a second.
/// The line is wiped when this ends.
class ProgressLine {
 public:
  explicit ProgressLine(const std::string& command);

 private:
  std::jthread painter_;
};

/// Prints a line on standard error, in place of any that shows progress.
void print_news(const std::string& line);

}  // namespace collcast::cli
