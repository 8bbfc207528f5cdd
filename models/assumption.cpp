#include "models/assumption.hpp"

namespace collcast {

std::string describe_assumption(const std::string& parameter, const Provenance& provenance) {
  // By the part after the dot.
  static const std::map<std::string, std::string> meanings = {
      {"one_way", "the time of one message"},
      {"two_way", "the time of two messages that cross"},
      {"send", "the sender's own work"},
      {"receive", "the receiver's own work"},
      {"gap", "the time between the messages of a stream"},
      {"eager_limit", "the largest message that is sent with no handshake"},
      {"hop", "the delay of each further switch"},
      {"link", "the rate of a shared link"},
      {"memory", "the rate that copies inside a node share"},
      {"call", "the cost of entering a collective"},
      {"copy", "the speed of copying"},
      {"reduction", "the speed of adding"},
      {"first_touch", "the cost of a fresh buffer"},
      {"start", "the time to start a kernel"},
      {"within_node", "the links between a node's GPUs"},
      {"between_nodes", "the GPUs' way to other nodes"}};
  const auto meaning = meanings.find(parameter.substr(parameter.rfind('.') + 1));
  return parameter + ": " + (meaning == meanings.end() ? "" : meaning->second + "; ") +
         provenance.source;
}

}  // namespace collcast
