#include "cli/launching/input_relay.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

namespace collcast::cli {
namespace {

/// To read a terminal from the background would stop collcast.
bool may_read_input() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground < 0 || foreground == getpgrp();
}

}  // namespace

pollfd InputRelay::awaited(int pipe) const {
  if (sent_ < text_.size()) return {pipe, POLLOUT, 0};
  return {!has_ended_ && may_read_input() ? STDIN_FILENO : -1, POLLIN, 0};
}

bool InputRelay::pass_to(int pipe) {
  if (pollfd input = awaited(pipe); input.fd == STDIN_FILENO && poll(&input, 1, 0) > 0) {
    std::array<char, 1 << 16> chunk{};
    const ssize_t count = read(STDIN_FILENO, chunk.data(), chunk.size());
    if (count > 0) text_.append(chunk.data(), static_cast<std::size_t>(count));
    has_ended_ = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
  }
  if (sent_ == text_.size()) return !has_ended_;
  const ssize_t count = write(pipe, text_.data() + sent_, text_.size() - sent_);
  if (count < 0) return errno == EAGAIN || errno == EINTR;
  sent_ += static_cast<std::size_t>(count);
  return true;
}

}  // namespace collcast::cli
