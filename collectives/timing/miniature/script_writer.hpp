#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "collectives/timing/miniature/sample.hpp"
#include "collectives/timing/miniature/tree_times.hpp"
#include "collectives/timing/network/fabric.hpp"
#include "collectives/timing/script_simulation.hpp"

namespace collcast {

/// What a miniature leaves out of one phase. By default, nothing.
struct Abridgement {
  /// So many steps are left out from `skip_from` on, or so many of a tree's segments.
  std::int64_t skipped = 0;
  std::int64_t skip_from = 0;
  /// If not 0: of more steps, or of more lanes in a step, this many stand for all.
  std::int64_t most_steps = 0;
  Rank most_lanes = 0;
  /// One member serves all the others, and here serves only the sampled ones that are not `absent`.
  bool has_hub = false;
  const std::vector<bool>* absent = nullptr;  ///< By actor.
  const TreeTimes* times = nullptr;           ///< Needed for any other tree that leaves the sample.

  [[nodiscard]] bool serves(Rank actor) const {
    return actor != nobody && (absent == nullptr || !(*absent)[actor]);
  }
};

/// Writes the script of a sample's endpoints, one phase after another.
class ScriptWriter {
 public:
  using Verb = Script::Verb;

  /// How a message's route stands for the traffic that the sample leaves out.
  struct Traffic {
    /// The member that another sends to at the same moment, or `nobody`. Without it, no rivals.
    std::function<Rank(Rank member)> target_of;
    bool is_everyones = false;        ///< All of a node's ranks send alike.
    std::optional<double> link_load;  ///< Replaces the route through the network.
  };
  struct Shares {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  ScriptWriter(Pricer& prices, const Sample& sampled);

  void write(const Phase& phase, std::span<const Participant> participants, const Abridgement& cut);
  Script take() { return std::move(script); }

  /// An actor that stands in for an endpoint outside the sample.
  Rank add_stand_in();
  void act(Rank actor, Verb verb, std::uint32_t index = 0) {
    script.actions[actor].push_back({verb, index});
  }
  void follow(Rank actor, Verb verb, const Script::Lag& lag);
  /// The local work of an operation, if it has any.
  void work(Rank actor, const Operation& operation, double times = 1);
  std::uint32_t add_message(const Passage& passage, Rank sender, Rank receiver, Shares shares,
                            Elements count);

  /// The resources between two ranks, with no others' traffic.
  Shares route(Rank from, Rank to);
  /// Sets the traffic for `route_in_traffic`.
  void set_traffic(Traffic traffic);
  /// The same traffic with other targets, which are used for pairs of nodes not yet routed.
  void change_targets(std::function<Rank(Rank)> target_of) {
    traffic_.target_of = std::move(target_of);
  }
  /// For a message that enters a node through the NIC of `receiver`, which stands in for `to`.
  Shares route_in_traffic(Rank from, Rank to, Rank receiver);
  /// The links between two ranks' nodes, with the others' loads.
  const std::vector<Use>& links_in_traffic(Rank from, Rank to);
  /// Extends the latest `shares` with those.
  void add_links_in_traffic(Rank from, Rank to, Shares& shares);

  Pricer& pricer;
  const Sample& sample;
  const Layout& layout;
  Script script;

 private:
  void write_explicit(const Explicit& rule, std::span<const Participant> participants,
                      const Abridgement& cut);
  void add_operation(const Participant& participant, const Operation& operation, Rank peer);
  void add_share(std::uint32_t& server, const Use& use);
  void add_own_share(const Use& use);
  [[nodiscard]] Rank partner_of(Rank node, Rank core);

  const Phase* phase_ = nullptr;
  std::vector<std::pair<Rank, Rank>>
      place_of_rank_;  ///< The phase's group and member of each rank.
  Traffic traffic_;
  std::map<std::pair<Rank, Rank>, std::vector<Use>> links_;
  std::vector<Use> uses_;
  /// Servers, counted from 1: of resources with low and with high numbers, and of a node's links.
  std::vector<std::uint32_t> low_servers_;
  std::unordered_map<std::size_t, std::uint32_t> high_servers_;
  std::map<std::pair<Rank, std::size_t>, std::uint32_t> link_servers_;
  std::uint32_t servers_ = 0;

  /// The messages between two endpoints of explicit phases, which match in order.
  struct Channel {
    std::vector<std::uint32_t> messages;
    std::array<std::size_t, 3> seen{};  ///< Receives, sends and waits so far.
  };
  std::unordered_map<std::uint64_t, Channel> channels_;
};

void write_steps(ScriptWriter& writer, const Phase& phase, const Steps& rule,
                 std::span<const Participant> participants, const Abridgement& cut);
void write_tree(ScriptWriter& writer, const Phase& phase, const Tree& rule,
                std::span<const Participant> participants, const Abridgement& cut);

/// Every endpoint and every message. Throws above `max_listed_messages`.
Script whole_script(Pricer& pricer);

}  // namespace collcast
