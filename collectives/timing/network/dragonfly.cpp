#include <string>

#include "collectives/timing/network/fabric.hpp"

namespace collcast {
namespace {

/// A group's global ports are numbered switch by switch, and lead to the other groups in turn, the
/// next one first. Ports that remain after the last whole turn are unused.
class DragonflyFabric : public Fabric {
 public:
  DragonflyFabric(const Dragonfly& shape, Rank nodes)
      : shape_(shape),
        nodes_(nodes),
        group_size_(shape.nodes_per_switch * shape.switches_per_group),
        groups_(shape.groups.value_or(static_cast<Rank>(shape.most_groups()))),
        links_per_pair_(static_cast<Rank>(shape.most_groups() - 1) / std::max(1, groups_ - 1)) {
    if (const std::int64_t room = std::int64_t{groups_} * group_size_; nodes > room) {
      throw Error("this dragonfly holds " + std::to_string(room) + " nodes, and the job needs " +
                  std::to_string(nodes));
    }
  }

  [[nodiscard]] int extra_hops(Rank from, Rank to) const override {
    const Place source = place_of(from);
    const Place target = place_of(to);
    if (source.group == target.group) return switch_of(source) == switch_of(target) ? 0 : 1;
    const Bridge bridge = bridge_between(source, target);
    return 1 + (bridge.exit == switch_of(source) ? 0 : 1) +
           (bridge.entrance == switch_of(target) ? 0 : 1);
  }
  [[nodiscard]] Rank period() const override { return nodes_; }
  [[nodiscard]] bool is_shared() const override { return true; }
  [[nodiscard]] double route_length() const override { return 3; }

  void route(Rank from, Rank to, bool /*senders_side*/, std::vector<Use>& uses) const override {
    const Place source = place_of(from);
    const Place target = place_of(to);
    if (source.group == target.group && switch_of(source) == switch_of(target)) return;
    shape_.routing == Routing::minimal ? route_minimally(source, target, uses)
                                       : route_over_all_paths(source, target, uses);
  }

  void route_for_all(Rank from, Rank to, const Partner& partner,
                     std::vector<Use>& uses) const override {
    const Rank group = place_of(from).group;
    const std::size_t first = uses.size();
    route_among(is_packed() ? Rivals{group * group_size_, 1, nodes_of(group)}
                            : Rivals{group, groups_, nodes_of(group)},
                from, to, partner, uses);
    for (std::size_t index = first; index < uses.size(); ++index) {
      if (uses[index].id == all_global_links)
        uses[index].share *= static_cast<float>(nodes_) / static_cast<float>(nodes_of(group));
    }
  }

  /// Counted in group 0, which is the fullest.
  [[nodiscard]] std::optional<double> all_to_all_load() const override {
    if (shape_.routing == Routing::adaptive) return std::nullopt;
    const Rank switches = shape_.switches_per_group;
    std::vector<double> beyond(static_cast<std::size_t>(switches));  // Nodes reached through each.
    for (Rank port = 0; port < links_per_pair_ * (groups_ - 1); ++port) {
      beyond[port / shape_.global_links] +=
          static_cast<double>(nodes_of(port % (groups_ - 1) + 1)) / links_per_pair_;
    }
    const auto under = [&](Rank index) {
      return std::clamp<double>(nodes_of(0) - index * shape_.nodes_per_switch, 0,
                                shape_.nodes_per_switch);
    };
    double most = groups_ > 1 ? 1.0 * nodes_of(0) * nodes_of(1) / links_per_pair_ : 0;
    for (Rank one = 0; one < switches; ++one) {
      for (Rank other = 0; other < one; ++other) {
        most = std::max(most,
                        under(one) * (under(other) + beyond[other]) + under(other) * beyond[one]);
      }
    }
    return most / std::max(1, nodes_ - 1);
  }

 private:
  static constexpr std::size_t all_global_links = 0;

  struct Place {
    Rank group;
    Rank position;
  };
  /// A global link: its port in the sender's group, and the switches at its ends.
  struct Bridge {
    Rank port;
    Rank exit;
    Rank entrance;
  };

  [[nodiscard]] bool is_packed() const { return shape_.allocation == Allocation::packed; }
  [[nodiscard]] Place place_of(Rank node) const {
    return is_packed() ? Place{node / group_size_, node % group_size_}
                       : Place{node % groups_, node / groups_};
  }
  [[nodiscard]] Rank switch_of(const Place& place) const {
    return place.position / shape_.nodes_per_switch;
  }
  [[nodiscard]] Rank nodes_of(Rank group) const {
    return static_cast<Rank>(
        std::clamp<std::int64_t>(is_packed() ? nodes_ - std::int64_t{group} * group_size_
                                             : ceil_div(nodes_ - group, groups_),
                                 0, group_size_));
  }

  /// Where two groups have several links, a group's nodes take them in turn.
  [[nodiscard]] Bridge bridge_between(const Place& source, const Place& target) const {
    const Rank turn = source.position % links_per_pair_ * (groups_ - 1);
    const Rank ahead = (target.group - source.group + groups_) % groups_;
    return {turn + ahead - 1, (turn + ahead - 1) / shape_.global_links,
            (turn + groups_ - ahead - 1) / shape_.global_links};
  }

  /// Each group numbers its local links, and then its global ones, from 1.
  [[nodiscard]] Use link(Rank group, Rank index, double share = 1) const {
    const std::size_t per_group = static_cast<std::size_t>(shape_.switches_per_group) *
                                      (shape_.switches_per_group + shape_.global_links) +
                                  2;
    return {Resource::network_link, 1 + group * per_group + index, static_cast<float>(share)};
  }

  void route_minimally(const Place& source, const Place& target, std::vector<Use>& uses) const {
    const Rank switches = shape_.switches_per_group;
    const auto within = [&](Rank group, Rank from, Rank to) {
      if (from != to) uses.push_back(link(group, from * switches + to));
    };
    if (source.group == target.group)
      return within(source.group, switch_of(source), switch_of(target));
    const Bridge bridge = bridge_between(source, target);
    within(source.group, switch_of(source), bridge.exit);
    uses.push_back(link(source.group, switches * switches + bridge.port));
    within(target.group, bridge.entrance, switch_of(target));
  }

  /// The data is spread evenly over a switch's local links and over a group's global ones, so each
  /// of those bundles acts as one link. What does not go straight crosses a second global link.
  void route_over_all_paths(const Place& source, const Place& target,
                            std::vector<Use>& uses) const {
    const Rank switches = shape_.switches_per_group;
    const bool stays = source.group == target.group;
    if (switches > 1) {
      const double share = 1.0 / (stays ? switches - 1 : switches);
      uses.push_back(link(source.group, 2 * switch_of(source), share));
      uses.push_back(link(target.group, 2 * switch_of(target) + 1, share));
    }
    if (stays) return;
    const double ports = links_per_pair_ * (groups_ - 1);
    uses.push_back(link(source.group, 2 * switches, 1 / ports));
    uses.push_back(link(target.group, 2 * switches + 1, 1 / ports));
    const double crossings = 2 - 1.0 / (groups_ - 1);
    uses.push_back({Resource::network_link, all_global_links,
                    static_cast<float>(crossings / (ports * groups_))});
  }

  Dragonfly shape_;
  Rank nodes_;
  Rank group_size_;
  Rank groups_;
  Rank links_per_pair_;
};

}  // namespace

std::shared_ptr<const Fabric> make_dragonfly(const Dragonfly& shape, Rank nodes) {
  return std::make_shared<DragonflyFabric>(shape, nodes);
}

}  // namespace collcast
