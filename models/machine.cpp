#include "models/machine.hpp"

#include "models/gpu.hpp"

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

std::vector<std::string> Machine::level_names() const {
  std::vector<std::string> names(levels.size());
  std::ranges::transform(levels, names.begin(), &Level::name);
  return names;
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

void Machine::scale_links(double fixed_factor, double per_byte_factor) {
  Level& level = levels[level_or_nearest(inter_node)];
  std::vector<Curve*> curves = level.sendrecv ? level.sendrecv->all() : std::vector<Curve*>();
  curves.insert(curves.end(), {&level.alpha_beta, &node.link, &network.link});
  for (Curve* const curve : curves) *curve = curve->scaled(fixed_factor, per_byte_factor);
  for (LogGpSegment& segment : level.loggp) {
    // As in a curve, a negative intercept only offsets a steeper slope.
    for (double* const fixed_us : {&segment.latency_us, &segment.overhead_us, &segment.gap_us})
      *fixed_us *= *fixed_us > 0 ? fixed_factor : per_byte_factor;
    segment.gap_per_byte_us *= per_byte_factor;
    segment.overhead_per_byte_us *= per_byte_factor;
  }
  network.hop_us *= fixed_factor;
  if (node.gpu) node.gpu = with_network_times(*node.gpu, fixed_factor);
  if (in_network) {
    in_network->level_us *= fixed_factor;
    in_network->link_per_byte_us *= per_byte_factor;
  }
}

}  // namespace collcast
