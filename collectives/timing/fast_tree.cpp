#include <cmath>
#include <utility>

#include "collectives/timing/fast_state.hpp"

namespace collcast {
namespace {

/// One message from `sender` to `receiver`. `next_post` is when the receive was posted, if ahead.
Clock pass_message(Pricer& pricer, const Tree& rule, Endpoint& sender, Endpoint& receiver,
                   const Passage& passage, Clock& next_post) {
  return pricer.pass(sender, receiver, passage,
                     rule.posts_ahead ? std::exchange(next_post, receiver.cpu) : receiver.cpu);
}

/// Advances flat arrays of clocks through a tree, one segment at a time. Once every member has
/// settled into its own pace, it skips to the last segments, which carry any late branch to the
/// end.
class TreeSweep {
 public:
  TreeSweep(FastState& state, const Phase& phase, const Tree& rule)
      : state_(state), pricer_(state.pricer), phase_(phase), rule_(rule) {
    list_members();
    if (pricer_.topology().has_sharing()) share_resources();
  }

  void run() {
    if (segments_ > 1 && rule_.posts_ahead) {
      for (const Vertex& vertex : vertices_) next_posts_.push_back(state_.clocks[vertex.rank].cpu);
    }
    const std::int64_t last_skippable = (segments_ - kept_at_end) / window * window;
    for (std::int64_t segment = 0; segment < segments_; ++segment) {
      if (segment % window == 0 && segment + 2 * window < last_skippable && has_settled(segment)) {
        skip(static_cast<double>(last_skippable - segment) / window);
        segment = last_skippable;
      }
      if (rule_.upward) {
        for (std::size_t vertex = vertices_.size(); vertex-- > 0;) gather_at(vertex, segment);
      } else {
        for (std::size_t vertex = 0; vertex < vertices_.size(); ++vertex)
          spread_from(vertex, segment);
      }
    }
  }

 private:
  /// Two receives are outstanding, so a pace can alternate between two values.
  static constexpr std::int64_t window = 2;
  static constexpr std::int64_t kept_at_end = 2;

  /// Members in breadth-first order, so that each one's children are adjacent.
  struct Vertex {
    Rank member;
    Rank rank;
    Rank children_end;  ///< They begin where the previous vertex's end.
  };

  struct Window {
    Clock begin;
    Clock end;

    [[nodiscard]] double us() const { return end.us - begin.us; }
  };
  /// A receive port may be slower than its member, and not yet have caught up with it.
  struct Marks {
    Window cpu;
    Window port;
    Window idle;  ///< It stands still once the port has a backlog.
  };

  void list_members() {
    const Rank groups = phase_.map.groups;
    vertices_.reserve(static_cast<std::size_t>(groups) * rule_.shape.members + groups);
    std::vector<Rank> group_of;
    for (Rank group = 0; group < groups; ++group) {
      vertices_.push_back({rule_.shape.top, phase_.map(group, rule_.shape.top), 0});
      if (groups > 1) group_of.push_back(group);
    }
    std::vector<Rank> children;
    for (std::size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      const Rank group = groups > 1 ? group_of[vertex] : 0;
      children.clear();
      // The top may list itself, but that entry has no children of its own.
      if (std::cmp_less(vertex, groups) || vertices_[vertex].member != rule_.shape.top)
        rule_.shape.children(vertices_[vertex].member, children);
      for (const Rank child : children) {
        vertices_.push_back({child, phase_.map(group, child), 0});
        if (rule_.segment > 0)
          segments_ = std::max(segments_, rule_.segments_of(rule_.payload(child)));
      }
      if (groups > 1) group_of.resize(vertices_.size(), group);
      vertices_[vertex].children_end = static_cast<Rank>(vertices_.size());
    }
  }

  [[nodiscard]] Rank children_begin(std::size_t vertex) const {
    return vertex == 0 ? phase_.map.groups : vertices_[vertex - 1].children_end;
  }

  Passage passage_for(std::size_t parent, Rank child, Elements count, Arrival arrival) {
    const Rank above = vertices_[parent].rank;
    const Rank below = vertices_[child].rank;
    const Duplex duplex = rule_.duplex(opens_call_, std::cmp_less(parent, phase_.map.groups),
                                       children_begin(child) == vertices_[child].children_end);
    Passage passage = pricer_.passage(rule_.upward ? below : above, rule_.upward ? above : below,
                                      count, duplex, arrival);
    if (!crowded_.empty()) {
      passage.crowd = crowded_[child].crowd;
      passage.bottleneck = crowded_[child].bottleneck;
    }
    return passage;
  }

  /// The round in which each edge is used if every message takes equally long. A pipeline uses all
  /// at once.
  [[nodiscard]] std::vector<Rank> rounds_of_edges() const {
    std::vector<Rank> rounds(vertices_.size());
    for (std::size_t index = 0; index < vertices_.size(); ++index) {
      const std::size_t vertex = rule_.upward ? vertices_.size() - 1 - index : index;
      Rank round = rule_.upward || segments_ > 1 ? 0 : rounds[vertex];
      for (Rank child = children_begin(vertex); child < vertices_[vertex].children_end; ++child) {
        rounds[child] = round = std::max(round, rounds[child]) + 1;
      }
      if (rule_.upward) rounds[vertex] = round;
    }
    if (rule_.upward && segments_ > 1) rounds.assign(rounds.size(), 0);
    return rounds;
  }

  void share_resources() {
    state_.faithful = false;
    const std::vector<Rank> rounds = rounds_of_edges();
    std::vector<Passage> passages(vertices_.size());
    std::vector<std::pair<Rank, Rank>> edges;  // Child and parent.
    for (std::size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      for (Rank child = children_begin(vertex); child < vertices_[vertex].children_end; ++child) {
        passages[child] =
            passage_for(vertex, child, rule_.piece(rule_.payload(vertices_[child].member), 0).count,
                        Arrival::keep);
        edges.emplace_back(child, static_cast<Rank>(vertex));
      }
    }
    const auto round_of = [&](const std::pair<Rank, Rank>& edge) { return rounds[edge.first]; };
    std::ranges::stable_sort(edges, {}, round_of);
    for (auto begin = edges.begin(); begin != edges.end();) {
      const auto end = std::find_if(
          begin, edges.end(), [&](const auto& edge) { return round_of(edge) != round_of(*begin); });
      const auto transfer = [&](std::size_t index) {
        const auto [child, parent] = begin[static_cast<std::ptrdiff_t>(index)];
        return std::tuple(vertices_[rule_.upward ? child : parent].rank,
                          vertices_[rule_.upward ? parent : child].rank, &passages[child]);
      };
      state_.crowd(static_cast<std::size_t>(end - begin), transfer, phase_.alongside);
      begin = end;
    }
    crowded_ = std::move(passages);
  }

  void gather_at(std::size_t vertex, std::int64_t segment) {
    const Rank begin = children_begin(vertex);
    const Rank end = vertices_[vertex].children_end;
    if (begin == end) return;
    Endpoint& parent = state_.clocks[vertices_[vertex].rank];
    Clock first_post = parent.cpu;
    const auto is_self = [&](const Vertex& child) { return child.member == rule_.shape.top; };
    const bool lists_itself =
        is_self(vertices_[vertex]) &&
        std::any_of(vertices_.begin() + begin, vertices_.begin() + end, is_self);
    Rank operand = 0;
    for (Rank child = begin; child < end; ++child) {
      const Range whole = rule_.payload(vertices_[child].member);
      const Elements count = rule_.piece(whole, segment).count;
      const bool starts_sum = lists_itself && child == begin;
      if (is_self(vertices_[child])) {
        parent.cpu = pricer_.tape().after(
            parent.cpu, pricer_.local(starts_sum ? TermKind::copy : TermKind::reduce, count));
        operand += starts_sum ? 1 : 0;
        continue;
      }
      Endpoint& sender = state_.clocks[vertices_[child].rank];
      const Clock released = pass_message(
          pricer_, rule_, sender, parent,
          passage_for(vertex, child, count, starts_sum ? Arrival::keep : rule_.arrival),
          next_posts_.empty() ? first_post : next_posts_[vertex]);
      sender.cpu = later(sender.cpu, released);
      pricer_.touch(vertices_[vertex].rank, parent.cpu,
                    rule_.scratch_for(is_self(vertices_[vertex]), operand++, whole, segment),
                    count);
    }
  }

  void spread_from(std::size_t vertex, std::int64_t segment) {
    Endpoint& parent = state_.clocks[vertices_[vertex].rank];
    Clock all_released;
    const Layout& layout = state_.schedule.problem.layout;
    const auto leaves_node = [&,
                              node = layout.node_of(vertices_[vertex].rank)](const Vertex& child) {
      return !rule_.blocking_sends && layout.node_of(child.rank) != node;
    };
    auto siblings = static_cast<Rank>(
        std::count_if(vertices_.begin() + children_begin(vertex),
                      vertices_.begin() + vertices_[vertex].children_end, leaves_node));
    for (Rank child = children_begin(vertex); child < vertices_[vertex].children_end; ++child) {
      const Range whole = rule_.payload(vertices_[child].member);
      if (segment > 0 && segment >= rule_.segments_of(whole)) continue;
      Endpoint& receiver = state_.clocks[vertices_[child].rank];
      Clock first_post = receiver.cpu;
      Passage passage =
          passage_for(vertex, child, rule_.piece(whole, segment).count, Arrival::keep);
      if (leaves_node(vertices_[child])) pricer_.post_with(passage, --siblings);
      all_released =
          later(all_released, pass_message(pricer_, rule_, parent, receiver, passage,
                                           next_posts_.empty() ? first_post : next_posts_[child]));
      if (rule_.blocking_sends) parent.cpu = later(parent.cpu, all_released);
    }
    parent.cpu = later(parent.cpu, all_released);
  }

  /// Whether every member took as long for the last window as for the one before.
  bool has_settled(std::int64_t segment) {
    constexpr double tolerance = 1e-4;
    marks_.resize(vertices_.size());
    double largest_change_us = 0;
    double slowest_us = 0;
    const auto mark = [&](Window& last, const Clock& now) {
      const double previous_us = last.us();
      last = {last.end, now};
      largest_change_us = std::max(largest_change_us, std::abs(last.us() - previous_us));
      slowest_us = std::max(slowest_us, last.us());
    };
    for (std::size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      mark(marks_[vertex].cpu, state_.clocks[vertices_[vertex].rank].cpu);
      mark(marks_[vertex].port, state_.clocks[vertices_[vertex].rank].receive_free);
      marks_[vertex].idle = {marks_[vertex].idle.end,
                             {state_.clocks[vertices_[vertex].rank].idle_begin_us}};
    }
    if (segment < 2 * window) return false;
    if (largest_change_us <= tolerance * slowest_us) return true;
    if (static_cast<double>(segment) * static_cast<double>(vertices_.size()) <=
        16 * state_.effort.simulated)
      return false;
    state_.faithful = false;
    return true;
  }

  void skip(double windows) {
    for (std::size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      const Marks& last = marks_[vertex];
      Endpoint& clocks = state_.clocks[vertices_[vertex].rank];
      const auto shift = [&](Clock& clock, const Window& by) {
        clock = pricer_.tape().extend(clock, by.begin, by.end, windows);
      };
      shift(clocks.cpu, last.cpu);
      shift(clocks.send_free, last.cpu);
      if (!next_posts_.empty()) shift(next_posts_[vertex], last.cpu);
      shift(clocks.receive_free, last.port);
      clocks.idle_begin_us += windows * last.idle.us();
      clocks.idle_end_us += windows * last.idle.us();
    }
  }

  FastState& state_;
  Pricer& pricer_;
  const Phase& phase_;
  bool opens_call_ = state_.schedule.opens_with(phase_);
  const Tree& rule_;
  std::int64_t segments_ = 1;
  std::vector<Vertex> vertices_;
  std::vector<Passage> crowded_;
  std::vector<Clock> next_posts_;
  std::vector<Marks> marks_;
};

}  // namespace

void advance_tree(FastState& state, const Phase& phase, const Tree& rule) {
  if (rule.shape.members < 2) return;
  state.widen_to_all();
  TreeSweep(state, phase, rule).run();
}

}  // namespace collcast
