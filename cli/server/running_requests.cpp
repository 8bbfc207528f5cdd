#include "cli/server/running_requests.hpp"

#include <netdb.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <set>

#include "collectives/forecast/parallel.hpp"

namespace collcast::cli {
namespace {

/// Bounds the memory that requests take together.
constexpr std::size_t most_at_work = 64;

/// The HTTP library does not tell a handler its socket, so all of ours are looked at.
std::set<RunningRequests::Client> connected_clients() {
  std::set<RunningRequests::Client> clients;
  for (int file = 0; file < most_open_files; ++file) {
    pollfd connection{file, POLLRDHUP, 0};
    sockaddr_storage storage{};
    auto* const peer = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof storage;
    std::array<char, NI_MAXHOST> address{};
    std::array<char, NI_MAXSERV> port{};
    if (getpeername(connection.fd, peer, &length) == 0 && storage.ss_family != AF_UNIX &&
        poll(&connection, 1, 0) <= 0 &&
        getnameinfo(peer, length, address.data(), address.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
      clients.emplace(address.data(), std::stoi(port.data()));
  }
  return clients;
}

}  // namespace

bool RunningRequests::run(Client client, const std::function<void()>& work) {
  std::unique_lock lock(lock_);
  if (is_closed_) return false;
  const auto own = all_.insert(all_.end(), {std::move(client)});
  const std::stop_token stop = own->stop.get_token();
  if (turn_.wait(lock, stop, [&] { return at_work_ < most_at_work; })) {
    ++at_work_;
    lock.unlock();
    stop_work_when(stop);
    work();
    lock.lock();
    --at_work_;
    turn_.notify_one();
  }
  all_.erase(own);
  return !stop.stop_requested();
}

void RunningRequests::stop_abandoned() {
  const std::scoped_lock lock(lock_);
  if (!std::ranges::all_of(all_, &Running::is_new)) {
    const std::set<Client> connected = connected_clients();
    for (const Running& each : all_) {
      if (!connected.contains(each.client)) each.stop.request_stop();
    }
  }
  for (Running& each : all_) each.is_new = false;
}

void RunningRequests::stop_all() {
  const std::scoped_lock lock(lock_);
  is_closed_ = true;
  for (const Running& each : all_) each.stop.request_stop();
}

}  // namespace collcast::cli
