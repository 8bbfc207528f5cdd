#include "models/machine.hpp"

namespace collcast {

bool Level::has(Model model) const {
  if (model == Model::alpha_beta) return !alpha_beta.empty();
  return model == Model::loggp ? !loggp.empty() : sendrecv.has_value();
}

void Network::check() const {
  if (shape == NetworkShape::fat_tree && (radix < 4 || !(oversubscription >= 1))) {
    throw Error("a fat tree needs a radix of at least 4 and an oversubscription of at least 1");
  }
  if (shape == NetworkShape::torus && torus_shapes.empty())
    throw Error("a torus needs a shape, such as 8x8x8");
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

bool Machine::has(Model model) const {
  return !levels.empty() &&
         std::ranges::all_of(levels, [&](const Level& level) { return level.has(model); });
}

Model Machine::best_model() const {
  for (const Model model : {Model::sendrecv, Model::loggp, Model::alpha_beta}) {
    if (has(model)) return model;
  }
  throw Error("the machine has no model that covers all its levels");
}

std::optional<std::size_t> Machine::find_level(std::string_view level) const {
  const auto found = std::ranges::find(levels, level, &Level::name);
  if (found == levels.end()) return std::nullopt;
  return static_cast<std::size_t>(found - levels.begin());
}

std::size_t Machine::level_or_nearest(std::string_view level) const {
  if (const auto exact = find_level(level)) return *exact;
  const bool inside_node = level != inter_node;
  for (const char* other :
       {inside_node ? intra_socket : inter_socket, inter_socket, intra_socket, inter_node}) {
    if (const auto found = find_level(other)) return *found;
  }
  return 0;
}

}  // namespace collcast
