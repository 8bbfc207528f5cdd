#include "cli/output/progress_line.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <iostream>
#include <mutex>

#include "collectives/forecast/parallel.hpp"

namespace collcast::cli {
namespace {

constexpr const char* wipe_line = "\r\x1b[K";

/// A job in the background must not write over what the user types.
bool has_terminal() { return tcgetpgrp(STDERR_FILENO) == getpgrp(); }

void paint_until(const std::stop_token& stop, const std::string& command) {
  using namespace std::chrono_literals;
  // The main thread waits for signals while it runs a launcher.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  bool is_shown = false;
  for (int seconds = 1; !alarm.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); });
       ++seconds) {
    if (!has_terminal()) continue;
    const auto [done, count] = latest_progress();
    std::cerr << fmt::format(
        "{}{}: {} s{}\r", wipe_line, command, seconds,
        done < count && count > 1 ? fmt::format(", {} of {} parts done", done, count) : "");
    is_shown = true;
  }
  if (is_shown) std::cerr << wipe_line;
}

}  // namespace

ProgressLine::ProgressLine(const std::string& command) {
  if (has_terminal()) painter_ = std::jthread(paint_until, command);
}

void print_news(const std::string& line) {
  std::cerr << (has_terminal() ? wipe_line : "") + line + '\n';
}

}  // namespace collcast::cli
