#include <algorithm>
#include <bitset>
#include <cstring>
#include <iostream>
#include <list>

#include "probes/mpi/elements.hpp"
#include "probes/mpi/switch_protocol.hpp"

namespace collcast::probe {
namespace {

/// The group that was idle longest makes way for one more.
constexpr std::size_t max_groups = 256;

struct Slot {
  Packet sum;
  std::bitset<max_workers> seen;
};

struct Group {
  std::uint64_t id = 0;
  std::array<Slot, 2 * window> slots;
  std::array<sockaddr_in, max_workers> workers{};
};

void add_to(Packet& sum, const Packet& part) {
  with_element_type(sum.header.datatype, [&]<typename Element>(Element) {
    for (std::size_t offset = 0; offset + sizeof(Element) <= sum.header.bytes;
         offset += sizeof(Element)) {
      Element total{};
      Element addend{};
      std::memcpy(&total, &sum.payload[offset], sizeof total);
      std::memcpy(&addend, &part.payload[offset], sizeof addend);
      if constexpr (std::is_integral_v<Element>) {
        total = static_cast<Element>(static_cast<std::uint64_t>(total) +
                                     static_cast<std::uint64_t>(addend));
      } else {
        total += addend;
      }
      std::memcpy(&sum.payload[offset], &total, sizeof total);
    }
  });
}

Group& group_for(std::list<Group>& groups, std::uint64_t id) {
  const auto known = std::ranges::find(groups, id, &Group::id);
  if (known != groups.end()) {
    groups.splice(groups.begin(), groups, known);
  } else {
    if (groups.size() == max_groups) groups.pop_back();
    groups.emplace_front().id = id;
  }
  return groups.front();
}

void take_packet(const UdpSocket& socket, Group& group, const Packet& packet,
                 const sockaddr_in& sender) {
  const PacketHeader& header = packet.header;
  Slot& slot = group.slots[header.sequence % group.slots.size()];
  const PacketHeader& held = slot.sum.header;
  const bool is_new = header.sequence > held.sequence;
  if (!is_new && (header.sequence < held.sequence || header.bytes != held.bytes ||
                  header.workers != held.workers || header.datatype != held.datatype))
    return;
  group.workers[header.worker] = sender;
  if (is_new) slot = {packet};
  // A packet that comes twice is never added twice: its sender has only missed the result.
  const bool is_repeat = slot.seen[header.worker];
  if (!is_new && !is_repeat) add_to(slot.sum, packet);
  slot.seen.set(header.worker);
  if (slot.seen.count() < held.workers) return;
  for (std::size_t worker = 0; worker < held.workers; ++worker) {
    if (!is_repeat || worker == header.worker)
      sendto(socket.descriptor(), &slot.sum, slot.sum.size(), 0, generic(group.workers[worker]),
             sizeof sender);
  }
}

}  // namespace

void run_aggregator(const std::string& address) {
  UdpSocket socket(address);
  std::cout << "aggregating on " + socket.listen() + "\n" << std::flush;
  std::list<Group> groups;
  for (Packet packet;;) {
    sockaddr_in sender{};
    socklen_t length = sizeof sender;
    const ssize_t received =
        recvfrom(socket.descriptor(), &packet, sizeof packet, 0, generic(sender), &length);
    const PacketHeader& header = packet.header;
    if (packet.is_whole(received) && header.worker < header.workers &&
        header.workers <= max_workers) {
      take_packet(socket, group_for(groups, header.group), packet, sender);
    }
  }
}

}  // namespace collcast::probe
