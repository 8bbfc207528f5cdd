#pragma once

#include <compare>
#include <string>

#include "models/channels.hpp"
#include "models/in_network.hpp"

namespace collcast {

/// One message alone on the machine, in the terms of Send/Recv; the other models are special cases.
struct MessageCost {
  double one_way_us = 0;
  double two_way_us = 0;
  double swap_us = 0;
  double send_us = 0;
  double receive_us = 0;
  double send_gap_us = 0;
  double receive_gap_us = 0;
  bool rendezvous = false;
};

/// `is_fresh`: its sender has just written the data.
MessageCost message_cost(const Physics& physics, Model model, std::size_t level, Bytes bytes,
                         bool is_fresh = false);

/// For how long a message occupies a shared link, which may let one short burst through faster
/// than its rate, but not several at once.
double link_work_us(const Curve& link, const MessageCost& cost, Bytes bytes);

/// The latency and the long-message rates between two nodes.
HostLink host_link(const Physics& physics, Model model);

/// α and β of the line that LogGP gives one isolated message.
Segment as_alpha_beta(const LogGpSegment& loggp);

enum class TermKind : std::uint8_t {
  one_way,
  two_way,
  swap,
  send,
  receive,
  send_gap,
  receive_gap,
  latency,  ///< The part of a transfer that occupies no shared resource.
  node_link,
  node_memory,
  network_link,  ///< A transfer's work on a shared resource.
  hop,
  reduce,
  copy,
  call,
  offload,
  compute,      ///< One microsecond of work that a schedule states itself.
  first_touch,  ///< Of a scratch buffer.
};

/// One priced quantity. A forecast is a weighted sum of the terms on its critical path.
struct Term {
  TermKind kind = TermKind::call;
  bool contended = false;  ///< Waiting for others' work of this kind, not doing one's own.
  bool is_fresh = false;   ///< Of a message whose sender has just written the data.
  Datatype datatype = Datatype::float64;
  Op op = Op::sum;
  std::uint32_t level = 0;
  Bytes bytes = 0;
  Rank nodes = 0;  ///< With `leaders_per_node`, the group of an offload.
  Rank leaders_per_node = 0;
  std::optional<Channels> channels;  ///< With `nodes` and `leaders_per_node`, of a GPU job.

  bool operator==(const Term&) const = default;
};

struct TermHash {
  std::size_t operator()(const Term& term) const;
};

double term_us(const Physics& physics, Model model, const Term& term);

/// The name under which `Provenances` know the parameter behind a term.
std::string parameter_of(const Physics& physics, Model model, const Term& term);

}  // namespace collcast
