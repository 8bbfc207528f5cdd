#include "collectives/timing/miniature/tree_times.hpp"

#include <utility>

namespace collcast {
namespace {

double just_after(double us) { return us * (1 + 1e-12) + 1e-9; }

Rank count_far(const Layout& layout, Rank rank, std::span<const TreeTimes::Place> others) {
  return static_cast<Rank>(std::ranges::count_if(
      others, [&, node = layout.node_of(rank)](const TreeTimes::Place& other) {
        return layout.node_of(other.rank) != node;
      }));
}

}  // namespace

TreeTimes::TreeTimes(Pricer& pricer, const Phase& phase, const Tree& rule) {
  list_members(pricer.schedule().problem.layout, phase, rule.shape);
  if (rule.upward) {
    for (std::size_t index = places_.size(); index-- > 0;) gather_at(index, pricer, rule);
  } else {
    for (std::size_t index = 0; index < places_.size(); ++index) spread_from(index, pricer, rule);
  }
  trace_longest_path(rule.upward);
}

double TreeTimes::mean_finish_us() const {
  double sum_us = 0;
  for (const Place& place : places_) sum_us += place.finish_us;
  return sum_us / static_cast<double>(places_.size());
}

void TreeTimes::list_members(const Layout& layout, const Phase& phase, const TreeShape& shape) {
  index_of_.resize(static_cast<std::size_t>(shape.members));
  places_.reserve(index_of_.size());
  places_.push_back({shape.top, nobody, phase.map(0, shape.top), 0});
  // Subtrees of a known size are runs of ranks, and leave a node one at a time.
  const bool may_interleave = !shape.subtree_size && layout.ranks_per_node > 1;
  std::vector<Rank> children;
  double far_edges = 0;
  for (std::size_t index = 0; index < places_.size(); ++index) {
    const Rank parent = places_[index].member;
    children.clear();
    shape.children(parent, children);
    for (const Rank child : children) {
      if (child == parent) continue;
      index_of_[child] = static_cast<Rank>(places_.size());
      places_.push_back({child, parent, phase.map(0, child), 0});
    }
    places_[index].children_end = static_cast<Rank>(places_.size());
    if (may_interleave && !children.empty())
      far_edges += count_far(layout, places_[index].rank, children_of(index));
  }
  if (far_edges > layout.nodes()) edges_per_link_ = far_edges / layout.nodes();
}

std::span<TreeTimes::Place> TreeTimes::children_of(std::size_t index) {
  return {places_.begin() + (index == 0 ? 1 : places_[index - 1].children_end),
          places_.begin() + places_[index].children_end};
}

double TreeTimes::shared_us(const Price& price, Rank at_once) const {
  const Cost& work = price.work[static_cast<std::size_t>(Resource::node_link)];
  return edges_per_link_ * at_once * work.us + price.latency.us;
}

void TreeTimes::gather_at(std::size_t index, Pricer& pricer, const Tree& rule) {
  const std::span<Place> children = children_of(index);
  if (children.empty()) return;
  Place& parent = places_[index];
  const Rank at_once =
      is_interleaved() ? count_far(pricer.schedule().problem.layout, parent.rank, children) : 0;
  double cpu_us = 0;
  double port_us = 0;
  double next_post_us = 0;
  Rank operand = 0;
  for (Place& child : children) {
    const Range whole = rule.payload(child.member);
    const Elements count = rule.piece(whole, 0).count;
    const Passage passage =
        pricer.passage(child.rank, parent.rank, count, Duplex::one_way, rule.arrival);
    const Price& price = *passage.price;
    const double posted_us = rule.posts_ahead ? std::exchange(next_post_us, cpu_us) : cpu_us;
    const double start_us = std::max(
        child.ready_us, price.rendezvous ? posted_us + price.receive.us - price.transit.us : 0);
    port_us = std::max(port_us, start_us);
    const double arrival_us = std::max(port_us + price.transit.us + passage.hops * price.hop.us,
                                       at_once > 0 ? start_us + shared_us(price, at_once) : 0);
    port_us += price.receive_gap.us;
    Clock cpu{std::max(just_after(arrival_us), cpu_us + (price.rendezvous ? 0 : price.receive.us)) +
              (passage.reduces ? price.reduce.us : 0)};
    pricer.touch(parent.rank, cpu, rule.scratch_for(index == 0, operand++, whole, 0), count);
    cpu_us = cpu.us;
    child.finish_us = start_us + price.send.us;
  }
  parent.ready_us = parent.finish_us = cpu_us;
}

void TreeTimes::spread_from(std::size_t index, Pricer& pricer, const Tree& rule) {
  const std::span<Place> children = children_of(index);
  if (children.empty()) return;
  const Layout& layout = pricer.schedule().problem.layout;
  const Place& parent = places_[index];
  const Rank at_once = rule.blocking_sends ? 1 : count_far(layout, parent.rank, children);
  Rank siblings = rule.blocking_sends ? 0 : at_once;
  double start_us = parent.finish_us;
  for (Place& child : children) {
    const bool is_far = at_once > 0 && layout.node_of(child.rank) != layout.node_of(parent.rank);
    Passage passage =
        pricer.passage(parent.rank, child.rank, rule.piece(rule.payload(child.member), 0).count,
                       Duplex::one_way, Arrival::keep);
    const Price& price = *passage.price;
    if (is_far && siblings > 0) pricer.post_with(passage, --siblings);
    const double passed_us =
        is_far && is_interleaved()
            ? (rule.blocking_sends ? start_us : parent.finish_us) + shared_us(price, at_once)
            : 0;
    child.ready_us = start_us;
    child.finish_us =
        std::max(passed_us, just_after(start_us) + price.transit.us + passage.hops * price.hop.us +
                                passage.siblings_after * price.send_gap.us);
    const bool waits = rule.blocking_sends && price.rendezvous;
    start_us += std::max(price.send_gap.us, waits || !price.rendezvous ? price.send.us : 0);
    if (waits) start_us = std::max(start_us, passed_us);
  }
}

void TreeTimes::trace_longest_path(bool upward) {
  if (!upward) {
    const Place* place = &*std::ranges::max_element(places_, {}, &Place::finish_us);
    for (; place->parent != nobody; place = &(*this)[place->parent])
      longest_path_.push_back(place->rank);
    longest_path_.push_back(place->rank);
    return;
  }
  for (std::size_t index = 0;;) {
    longest_path_.push_back(places_[index].rank);
    const std::span<const Place> children = children_of(index);
    if (children.empty()) return;
    index = static_cast<std::size_t>(&*std::ranges::max_element(children, {}, &Place::ready_us) -
                                     places_.data());
  }
}

}  // namespace collcast
