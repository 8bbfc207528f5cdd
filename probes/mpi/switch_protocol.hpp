#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <string>

#include "models/vocabulary.hpp"

// The software switch sums UDP packets from a group of workers and sends each the result.
// Hosts and switch must share one byte order.
namespace collcast::probe {

constexpr std::uint32_t packet_magic = 0xC011CA57;
constexpr std::size_t payload_bytes = 8192;
constexpr int max_workers = 64;
/// A worker sends packet s only once it has every result up to s - window. So when s arrives, all
/// workers have the result of s - 2 × window, whose slot can be reused.
constexpr std::uint64_t window = 8;

struct PacketHeader {
  std::uint32_t magic = packet_magic;
  std::uint32_t bytes = 0;  ///< Of payload.
  std::uint64_t group = 0;
  std::uint64_t sequence = 0;  ///< From 1, and continuing from call to call.
  std::uint16_t worker = 0;
  std::uint16_t workers = 0;
  Datatype datatype = Datatype::float64;
  std::array<std::uint8_t, 3> unused{};
};

struct Packet {
  PacketHeader header;
  alignas(double) std::array<char, payload_bytes> payload{};

  [[nodiscard]] std::size_t size() const { return sizeof header + header.bytes; }
  [[nodiscard]] bool is_whole(std::int64_t received) const {
    return received >= static_cast<std::int64_t>(sizeof header) && header.magic == packet_magic &&
           header.bytes <= payload_bytes && static_cast<std::size_t>(received) == size();
  }
};

/// An owned UDP socket, and an address written `[IPV4:]PORT`, which is loopback unless it says
/// otherwise.
class UdpSocket {
 public:
  explicit UdpSocket(const std::string& address_text);
  UdpSocket(const UdpSocket&) = delete;
  UdpSocket& operator=(const UdpSocket&) = delete;
  ~UdpSocket();

  /// Returns the address that it really has, which differs if the port was 0.
  std::string listen();
  void connect();
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  std::string text_;
  sockaddr_in address_{};
  int descriptor_ = -1;
};

inline sockaddr* generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

/// Serves until it is killed.
[[noreturn]] void run_aggregator(const std::string& address);

/// A node's end: it replaces data with its sum over the group.
class SwitchClient {
 public:
  SwitchClient(const std::string& address, std::uint64_t group, int worker, int workers);

  /// Sends lost packets again. Throws if the aggregator is gone, or silent for too long.
  void sum(char* data, Bytes bytes, Datatype datatype);

 private:
  std::string address_;
  UdpSocket socket_;
  PacketHeader header_;
  std::uint64_t next_sequence_ = 1;
};

}  // namespace collcast::probe
