#pragma once

#include <csignal>
#include <map>

namespace collcast::cli {

using SignalHandler = void (*)(int);

/// Gives `handler` the signals that ask collcast to stop, and returns what each had before. One
/// that is ignored, as under nohup, stays so.
inline std::map<int, SignalHandler> handle_stop_signals(SignalHandler handler) {
  std::map<int, SignalHandler> before;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    before[signal] = std::signal(signal, handler);
    if (before[signal] == SIG_IGN) (void)std::signal(signal, SIG_IGN);
  }
  return before;
}

}  // namespace collcast::cli
