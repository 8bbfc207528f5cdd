#include "models/physics.hpp"

#include <cmath>

namespace collcast {

bool Level::has(Model model) const {
  if (model == Model::alpha_beta) return !alpha_beta.empty();
  return model == Model::loggp ? !loggp.empty() : sendrecv.has_value();
}

std::optional<Rank> Network::nodes_per_rack() const {
  if (shape == NetworkShape::fat_tree)
    return std::max<Rank>(
        1, static_cast<Rank>(std::lround(radix * oversubscription / (1 + oversubscription))));
  if (shape != NetworkShape::dragonfly || dragonfly.allocation != Allocation::packed)
    return std::nullopt;
  return static_cast<Rank>(std::min<std::int64_t>(
      max_ranks, std::int64_t{dragonfly.nodes_per_switch} * dragonfly.switches_per_group));
}

void Network::check() const {
  if (shape == NetworkShape::fat_tree && (radix < 4 || !(oversubscription >= 1))) {
    throw Error("a fat tree needs a radix of at least 4 and an oversubscription of at least 1");
  }
  if (shape == NetworkShape::torus && torus_shapes.empty())
    throw Error("a torus needs a shape, such as 8x8x8");
  if (shape == NetworkShape::dragonfly) {
    const auto& [per_switch, switches, global_links, groups, routing, allocation] = dragonfly;
    constexpr Rank most_ports = 1024;
    if (std::min({per_switch, switches, global_links}) < 1 ||
        std::max({per_switch, switches, global_links}) > most_ports) {
      throw Error("a dragonfly's nodes, switches and global links each number from 1 to " +
                  std::to_string(most_ports));
    }
    if (groups && (*groups < 1 || *groups > dragonfly.most_groups())) {
      throw Error("this dragonfly has global links for 1 to " +
                  std::to_string(dragonfly.most_groups()) + " groups");
    }
  }
  constexpr std::size_t most_dimensions = 8;
  for (const std::vector<Rank>& lengths : torus_shapes) {
    double nodes = 1;
    for (const Rank length : lengths) nodes *= std::max(0, length);
    if (lengths.empty() || lengths.size() > most_dimensions || nodes < 1 || nodes > max_ranks) {
      throw Error("a torus has 1 to 8 dimensions, and at most " + std::to_string(max_ranks) +
                  " nodes");
    }
  }
}

const ReductionCost* Node::reduction_for(Datatype datatype, Op op) const {
  const auto likeness = [&](const ReductionCost& cost) {
    return (cost.datatype == datatype ? 2 : 0) + (cost.op == op ? 1 : 0);
  };
  return reductions.empty() ? nullptr : &*std::ranges::max_element(reductions, {}, likeness);
}

bool Physics::has(Model model) const {
  return !levels.empty() &&
         std::ranges::all_of(levels, [&](const Level& level) { return level.has(model); });
}

Model Physics::best_model() const {
  for (const Model model : {Model::sendrecv, Model::loggp, Model::alpha_beta}) {
    if (has(model)) return model;
  }
  throw Error("the machine has no model that covers all its levels");
}

std::vector<std::string> Physics::level_names() const {
  std::vector<std::string> names(levels.size());
  std::ranges::transform(levels, names.begin(), &Level::name);
  return names;
}

std::optional<std::size_t> Physics::find_level(std::string_view level) const {
  const auto found = std::ranges::find(levels, level, &Level::name);
  if (found == levels.end()) return std::nullopt;
  return static_cast<std::size_t>(found - levels.begin());
}

std::size_t Physics::level_or_nearest(std::string_view level) const {
  if (const auto exact = find_level(level)) return *exact;
  const bool inside_node = level != inter_node;
  for (const char* other :
       {inside_node ? intra_socket : inter_socket, inter_socket, intra_socket, inter_node}) {
    if (const auto found = find_level(other)) return *found;
  }
  return 0;
}

const Provenance* Provenances::of(const std::string& parameter) const {
  auto found = find(parameter);
  if (found == end()) found = find(parameter.substr(0, parameter.find('.')));
  return found == end() ? nullptr : &found->second;
}

bool Provenances::is_assumed(const std::string& parameter) const {
  return of(parameter) != nullptr && of(parameter)->origin == Origin::assumed;
}

bool Provenances::is_given(const std::string& parameter) const {
  return of(parameter) != nullptr && of(parameter)->origin == Origin::given;
}

}  // namespace collcast
