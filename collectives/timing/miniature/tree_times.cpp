#include "collectives/timing/miniature/tree_times.hpp"

#include <utility>

namespace collcast {
namespace {

double just_after(double us) { return us * (1 + 1e-12) + 1e-9; }

class TreeTimer {
 public:
  TreeTimer(Pricer& pricer, const Phase& phase, const Tree& rule, TreeTimes& times)
      : pricer_(pricer), phase_(phase), rule_(rule), times_(times) {}

  void run() {
    list_members();
    if (rule_.upward) {
      for (std::size_t seat = seats_.size(); seat-- > 0;) gather_at(seat);
    } else {
      for (std::size_t seat = 0; seat < seats_.size(); ++seat) spread_from(seat);
    }
    trace_longest_path();
  }

 private:
  /// In breadth-first order, so that each one's children are adjacent.
  struct Place {
    Rank member;
    Rank rank;
    Rank node;
    Rank children_end;
  };

  void list_members() {
    const Layout& layout = pricer_.schedule().problem.layout;
    const auto add = [&](Rank member) {
      const Rank rank = phase_.map(0, member);
      seats_.push_back({member, rank, layout.node_of(rank), 0});
    };
    seats_.reserve(times_.parents.size());
    add(rule_.shape.top);
    std::vector<Rank> children;
    double far_edges = 0;
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
      const Place parent = seats_[seat];
      children.clear();
      rule_.shape.children(parent.member, children);
      for (const Rank child : children) {
        if (child == parent.member) continue;
        add(child);
        times_.parents[child] = parent.member;
        far_edges += seats_.back().node == parent.node ? 0 : 1;
      }
      seats_[seat].children_end = static_cast<Rank>(seats_.size());
    }
    edges_per_link_ = far_edges / layout.nodes();
    // Subtrees of a known size are runs of ranks, and leave a node one at a time.
    times_.is_interleaved = edges_per_link_ > 1 && !rule_.shape.subtree_size;
  }

  [[nodiscard]] std::span<const Place> children_of(std::size_t seat) const {
    return {seats_.begin() + (seat == 0 ? 1 : seats_[seat - 1].children_end),
            seats_.begin() + seats_[seat].children_end};
  }
  [[nodiscard]] Rank far_children_of(std::size_t seat) const {
    return static_cast<Rank>(std::ranges::count_if(
        children_of(seat), [&](const Place& child) { return child.node != seats_[seat].node; }));
  }
  [[nodiscard]] double shared_us(const Price& price, Rank at_once) const {
    const Cost& work = price.work[static_cast<std::size_t>(Resource::node_link)];
    return times_.is_interleaved ? edges_per_link_ * at_once * work.us + price.latency.us : 0;
  }

  void gather_at(std::size_t seat) {
    const Place& parent = seats_[seat];
    const Rank far_children = far_children_of(seat);
    Endpoint receiver;
    Clock next_post;
    Rank operand = 0;
    for (const Place& child : children_of(seat)) {
      const Range whole = rule_.payload(child.member);
      const Elements count = rule_.piece(whole, 0).count;
      const Passage passage =
          pricer_.passage(child.rank, parent.rank, count, Duplex::one_way, rule_.arrival);
      Endpoint sender{.cpu = {times_.ready_us[child.member]}};
      const Clock posted =
          rule_.posts_ahead ? std::exchange(next_post, receiver.cpu) : receiver.cpu;
      const Clock start = pricer_.depart(sender, passage, posted);
      pricer_.arrive(receiver, passage, start);
      const double passed_us =
          start.us + (child.node == parent.node ? 0 : shared_us(*passage.price, far_children));
      receiver.cpu = later(receiver.cpu, {just_after(passed_us)});
      pricer_.touch(parent.rank, receiver.cpu, rule_.scratch_for(seat == 0, operand++, whole, 0),
                    count);
      times_.finish_us[child.member] =
          static_cast<float>(later(sender.cpu, pricer_.released(passage, start)).us);
    }
    times_.ready_us[parent.member] = receiver.cpu.us;
    times_.finish_us[parent.member] = static_cast<float>(receiver.cpu.us);
  }

  void spread_from(std::size_t seat) {
    arrivals_us_.resize(seats_.size());
    const Place& parent = seats_[seat];
    const Rank far_children = rule_.blocking_sends ? 1 : far_children_of(seat);
    Rank siblings = far_children;
    Endpoint sender{.cpu = {arrivals_us_[seat]}};
    for (const Place& child : children_of(seat)) {
      const bool is_far = child.node != parent.node;
      Passage passage = pricer_.passage(parent.rank, child.rank,
                                        rule_.piece(rule_.payload(child.member), 0).count,
                                        Duplex::one_way, Arrival::keep);
      if (is_far && !rule_.blocking_sends) pricer_.post_with(passage, --siblings);
      const Clock start = pricer_.depart(sender, passage, {});
      Endpoint receiver;
      pricer_.arrive(receiver, passage, start);
      const double passed_us = (rule_.blocking_sends ? start.us : arrivals_us_[seat]) +
                               (is_far ? shared_us(*passage.price, far_children) : 0);
      if (rule_.blocking_sends && passage.price->rendezvous)
        sender.cpu = later(pricer_.released(passage, start), {passed_us});
      const double arrival_us =
          std::max({double{receiver.cpu.us}, passed_us, just_after(start.us)});
      arrivals_us_[static_cast<std::size_t>(&child - seats_.data())] = arrival_us;
      times_.ready_us[child.member] = start.us;
      times_.finish_us[child.member] = static_cast<float>(arrival_us);
    }
  }

  void trace_longest_path() {
    std::vector<Rank>& path = times_.longest_path;
    if (!rule_.upward) {
      const auto last = std::ranges::max_element(arrivals_us_) - arrivals_us_.begin();
      for (Rank member = seats_[static_cast<std::size_t>(last)].member; member != nobody;
           member = times_.parents[member])
        path.push_back(member);
      return;
    }
    for (std::size_t seat = 0;;) {
      path.push_back(seats_[seat].member);
      const std::span<const Place> children = children_of(seat);
      if (children.empty()) return;
      const auto latest = std::ranges::max_element(
          children, {}, [&](const Place& child) { return times_.ready_us[child.member]; });
      seat = static_cast<std::size_t>(&*latest - seats_.data());
    }
  }

  Pricer& pricer_;
  const Phase& phase_;
  const Tree& rule_;
  TreeTimes& times_;
  std::vector<Place> seats_;
  std::vector<double> arrivals_us_;  ///< By seat, in a downward tree.
  double edges_per_link_ = 0;
};

}  // namespace

TreeTimes::TreeTimes(Pricer& pricer, const Phase& phase, const Tree& rule)
    : parents(static_cast<std::size_t>(rule.shape.members), nobody),
      ready_us(parents.size()),
      finish_us(parents.size()) {
  TreeTimer(pricer, phase, rule, *this).run();
}

}  // namespace collcast
