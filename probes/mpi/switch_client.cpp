#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "probes/mpi/sampler.hpp"
#include "probes/mpi/switch_protocol.hpp"

namespace collcast::probe {
namespace {

Error socket_error(const std::string& what) {
  return Error{what + ": " + std::generic_category().message(errno)};
}

}  // namespace

UdpSocket::UdpSocket(const std::string& address_text) : text_(address_text) {
  const std::vector<std::string> parts = split(address_text, ':');
  const double port = to_number(parts.back()).value_or(-1);
  address_.sin_family = AF_INET;
  if (parts.size() > 2 || !(port >= 0 && port <= UINT16_MAX) ||
      inet_pton(AF_INET, parts.size() == 2 ? parts[0].c_str() : "127.0.0.1", &address_.sin_addr) !=
          1) {
    throw Error("\"" + address_text + "\" is not an address; write PORT or IPV4:PORT");
  }
  address_.sin_port = htons(static_cast<std::uint16_t>(port));
  descriptor_ = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (descriptor_ < 0) throw socket_error("cannot open a socket");
  const int room_bytes = 2 * max_workers * window * sizeof(Packet);
  setsockopt(descriptor_, SOL_SOCKET, SO_RCVBUF, &room_bytes, sizeof room_bytes);
}

UdpSocket::~UdpSocket() { close(descriptor_); }

std::string UdpSocket::listen() {
  socklen_t length = sizeof address_;
  if (bind(descriptor_, generic(address_), length) != 0)
    throw socket_error("cannot listen on " + text_);
  getsockname(descriptor_, generic(address_), &length);
  std::array<char, INET_ADDRSTRLEN> host{};
  return inet_ntop(AF_INET, &address_.sin_addr, host.data(), host.size()) +
         (":" + std::to_string(ntohs(address_.sin_port)));
}

void UdpSocket::connect() {
  if (::connect(descriptor_, generic(address_), sizeof address_) != 0)
    throw socket_error("cannot reach the aggregator at " + text_);
}

SwitchClient::SwitchClient(const std::string& address, std::uint64_t group, int worker, int workers)
    : address_(address),
      socket_(address),
      header_{.group = group,
              .worker = static_cast<std::uint16_t>(worker),
              .workers = static_cast<std::uint16_t>(workers)} {
  if (workers > max_workers)
    throw Error("the aggregator has a limit of " + std::to_string(max_workers) + " leaders");
  socket_.connect();
}

void SwitchClient::sum(char* data, Bytes bytes, Datatype datatype) {
  constexpr int resend_after_ms = 40;
  constexpr double patience_us = 5e6;
  const auto count = static_cast<std::uint64_t>(std::max<Bytes>(1, ceil_div(bytes, payload_bytes)));
  const std::uint64_t first = std::exchange(next_sequence_, next_sequence_ + count);
  const auto length_of = [&](std::uint64_t index) {
    return std::min(payload_bytes, static_cast<std::size_t>(bytes) - index * payload_bytes);
  };
  std::vector<bool> has_result(count);
  Packet packet;
  const auto send_packet = [&](std::uint64_t index) {
    packet.header = header_;
    packet.header.bytes = static_cast<std::uint32_t>(length_of(index));
    packet.header.sequence = first + index;
    packet.header.datatype = datatype;
    std::copy_n(data + index * payload_bytes, length_of(index), packet.payload.begin());
    if (send(socket_.descriptor(), &packet, packet.size(), 0) < 0 && errno != ENOBUFS)
      throw socket_error("the aggregator at " + address_ + " is gone");
  };
  double heard_us = now_us();
  for (std::uint64_t done = 0, sent = 0; done < count;) {
    for (; sent < std::min(count, done + window); ++sent) send_packet(sent);
    pollfd watch{socket_.descriptor(), POLLIN, 0};
    const bool has_news = poll(&watch, 1, resend_after_ms) > 0;
    if (now_us() - heard_us > patience_us)
      throw Error("the aggregator at " + address_ + " has not answered for 5 s");
    for (std::uint64_t index = done; !has_news && index < sent; ++index) {
      if (!has_result[index]) send_packet(index);
    }
    if (!has_news) continue;
    const ssize_t received = recv(socket_.descriptor(), &packet, sizeof packet, 0);
    if (received < 0) throw socket_error("the aggregator at " + address_ + " is gone");
    const std::uint64_t index = packet.header.sequence - first;
    if (!packet.is_whole(received) || packet.header.group != header_.group || index >= sent ||
        packet.header.bytes != length_of(index))
      continue;
    std::copy_n(packet.payload.begin(), length_of(index), data + index * payload_bytes);
    has_result[index] = true;
    heard_us = now_us();
    while (done < count && has_result[done]) ++done;
  }
}

}  // namespace collcast::probe
