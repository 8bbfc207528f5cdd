#include <cmath>

#include "collectives/schedule/tree_program.hpp"
#include "collectives/timing/miniature/script_writer.hpp"

namespace collcast {
namespace {

Tree with_fewer_segments(Tree rule, std::int64_t skipped) {
  if (skipped == 0) return rule;
  rule.payload = [whole = rule.payload, segment = rule.segment, skipped](Rank member) {
    Range range = whole(member);
    range.count = std::max(std::min(range.count, segment), range.count - skipped * segment);
    return range;
  };
  return rule;
}

/// Where an edge crosses the border of the sample, a stand-in takes its outer end. It keeps time
/// with the sampled edge that is most like it, later by as much as their rough times differ.
class TreeScript {
 public:
  TreeScript(ScriptWriter& writer, const Phase& phase, const Tree& rule, const Abridgement& cut)
      : writer_(writer),
        sample_(writer.sample),
        phase_(phase),
        rule_(with_fewer_segments(rule, cut.skipped)),
        cut_(cut),
        edge_above_(static_cast<std::size_t>(rule.shape.members), Script::none) {}

  void write_group(std::span<const Participant> participants) {
    group_ = participants.front().group;
    list_edges(participants);
    for (Edge& edge : edges_) add_messages(edge);
    std::size_t begin = 0;
    for (std::size_t index = 0; index < participants.size(); ++index) {
      const std::size_t end = children_ends_[index];
      write_program(participants[index], std::span(children_).subspan(begin, end - begin));
      begin = end;
    }
    if (cut_.times != nullptr) {
      write_stand_ins(true);
      write_stand_ins(false);
    }
    for (const Edge& edge : edges_) edge_above_[edge.child] = Script::none;
  }

 private:
  using Verb = Script::Verb;

  struct Edge {
    Rank parent;
    Rank child;
    Rank from = nobody;  ///< Ranks.
    Rank to = nobody;
    Rank sender = nobody;  ///< Actors.
    Rank receiver = nobody;
    std::uint32_t first = 0;  ///< Of its messages, one for each segment.
    std::uint32_t segments = 0;
    std::array<std::uint32_t, 3> seen{};  ///< Receives, sends and waits so far.
  };

  [[nodiscard]] const TreeTimes::Place& times_of(Rank member) const {
    return (*cut_.times)[member];
  }

  void list_edges(std::span<const Participant> participants) {
    edges_.clear();
    children_.clear();
    children_ends_.clear();
    const auto add = [&](Rank parent, Rank child) {
      edge_above_[child] = static_cast<std::uint32_t>(edges_.size());
      edges_.push_back({parent, child});
    };
    for (const Participant& participant : participants) {
      listed_.clear();
      rule_.shape.children(participant.member, listed_);
      for (const Rank child : listed_) {
        if (cut_.times == nullptr && !cut_.serves(sample_.actor_of(phase_.map(group_, child))))
          continue;
        children_.push_back(child);
        if (child != participant.member) add(participant.member, child);
      }
      children_ends_.push_back(children_.size());
    }
    for (const Participant& participant : participants) {
      if (cut_.times != nullptr && edge_above_[participant.member] == Script::none &&
          participant.member != rule_.shape.top)
        add(times_of(participant.member).parent, participant.member);
    }
  }

  void add_messages(Edge& edge) {
    const auto actor_for = [&](Rank rank) {
      const Rank actor = sample_.actor_of(rank);
      return actor == nobody ? writer_.add_stand_in() : actor;
    };
    edge.from = phase_.map(group_, rule_.upward ? edge.child : edge.parent);
    edge.to = phase_.map(group_, rule_.upward ? edge.parent : edge.child);
    edge.sender = actor_for(edge.from);
    edge.receiver = actor_for(edge.to);
    ScriptWriter::Shares shares = writer_.route(edge.from, edge.to);
    if (cut_.times != nullptr && writer_.pricer.topology().shared_fabric() != nullptr) {
      set_traffic(edge);
      writer_.add_links_in_traffic(edge.from, edge.to, shares);
    }
    const Range whole = rule_.payload(edge.child);
    edge.first = static_cast<std::uint32_t>(writer_.script.messages.size());
    edge.segments = static_cast<std::uint32_t>(rule_.segments_of(whole));
    listed_.clear();
    rule_.shape.children(edge.child, listed_);
    const Duplex duplex =
        rule_.duplex(writer_.pricer.schedule().opens_with(phase_), edge.parent == rule_.shape.top,
                     std::ranges::count(listed_, edge.child) == std::ssize(listed_));
    Passage passage;
    for (std::uint32_t index = 0; index < edge.segments; ++index) {
      const Elements count = rule_.piece(whole, index).count;
      if (index == 0 || index + 1 == edge.segments)
        passage = writer_.pricer.passage(edge.from, edge.to, count, duplex, Arrival::keep);
      writer_.add_message(passage, edge.sender, edge.receiver, shares, count);
    }
  }

  /// An edge's rivals for the network span as many members, and are in use at the same time.
  void set_traffic(const Edge& edge) {
    const Rank child = edge.child;
    const Rank offset = rule_.upward ? edge.parent - child : child - edge.parent;
    const bool is_pipelined = rule_.segments_of(rule_.payload(child)) > 2;
    const TreeTimes::Place& own = times_of(child);
    writer_.change_targets([=, this](Rank member) {
      const Rank other = member + offset;
      if (other < 0 || other >= rule_.shape.members) return nobody;
      const TreeTimes::Place& below = times_of(rule_.upward ? member : other);
      if (below.parent != (rule_.upward ? other : member)) return nobody;
      return is_pipelined || std::abs(below.ready_us - own.ready_us) <= own.finish_us - own.ready_us
                 ? other
                 : nobody;
    });
  }

  void write_program(const Participant& participant, std::span<const Rank> children) {
    const std::uint32_t above = edge_above_[participant.member];
    const Rank parent = above == Script::none ? nobody : edges_[above].parent;
    program_.clear();
    append_tree_program(rule_, {participant.member, parent, children}, program_);
    sent_.clear();
    for (Operation& operation : program_) {
      using Type = Operation::Type;
      if (operation.type == Type::finish_sends) {
        writer_.act(participant.actor, Verb::finish_sends);
        continue;
      }
      const bool sends = operation.type == Type::send;
      if (operation.peer != nobody) {
        Edge& edge = edges_[operation.peer == parent ? above : edge_above_[operation.peer]];
        const Verb verb = sends                          ? Verb::send
                          : operation.type == Type::wait ? Verb::wait
                                                         : Verb::receive;
        const std::uint32_t message = edge.first + edge.seen.at(static_cast<std::size_t>(verb))++;
        writer_.act(participant.actor, verb, message);
        if (sends) sent_.push_back(message);
        operation.peer = sends ? edge.to : edge.from;
      }
      if (!sends) writer_.work(participant.actor, operation);
    }
    if (rule_.upward || children.size() < 2) return;
    count_siblings(writer_.layout, participant.rank, program_);
    auto message = sent_.begin();
    for (const Operation& operation : program_) {
      if (operation.type == Operation::Type::send)
        writer_.pricer.post_with(writer_.script.messages[*message++].passage,
                                 operation.siblings_after);
    }
  }

  [[nodiscard]] bool is_far(const Edge& edge) const {
    return writer_.layout.node_of(edge.from) != writer_.layout.node_of(edge.to);
  }
  [[nodiscard]] Rank siblings_after(const Edge& edge) {
    if (rule_.upward || rule_.blocking_sends || !is_far(edge)) return 0;
    listed_.clear();
    rule_.shape.children(edge.parent, listed_);
    return static_cast<Rank>(std::count_if(
        std::ranges::find(listed_, edge.child) + 1, listed_.end(),
        [&](Rank child) { return is_far({.from = edge.from, .to = phase_.map(group_, child)}); }));
  }

  /// A model is never later than the edge that follows it, so nothing waits for itself.
  void write_stand_ins(bool senders) {
    const auto is_sampled = [&](const Edge& edge) {
      return (senders ? edge.sender : edge.receiver) < sample_.actors();
    };
    const auto order = [&](const Edge* edge) {
      return std::pair(times_of(edge->child).ready_us, sample_.tiling().position_of(edge->from));
    };
    std::array<std::vector<const Edge*>, 2> models;  // Between nodes, and within one.
    for (const Edge& edge : edges_) {
      if (is_sampled(edge)) models.at(is_far(edge) ? 0 : 1).push_back(&edge);
    }
    const Edge* earliest = nullptr;
    for (std::vector<const Edge*>& each : models) {
      std::ranges::sort(each, {}, order);
      if (!each.empty() && (earliest == nullptr || order(each[0]) < order(earliest)))
        earliest = each[0];
    }
    const auto model_for = [&](const Edge& edge) -> const Edge* {
      for (const std::vector<const Edge*>& each : models) {
        const auto next = std::ranges::lower_bound(each, order(&edge), {}, order);
        if (next != each.end() && order(*next).first == order(&edge).first) return *next;
        if (next != each.begin()) return *(next - 1);
      }
      return nullptr;
    };
    for (const Edge& edge : edges_) {
      if (!is_sampled(edge)) write_stand_in(edge, senders, model_for(edge), earliest);
    }
  }

  /// Rough times leave out most of the sharing, so a lag is scaled as the model's own time was.
  /// Not so the long lags of a chain, whose segments spread out until they share nothing.
  [[nodiscard]] Script::Lag lag_behind(std::uint32_t message, const Edge& edge, const Edge& model,
                                       const Edge& earliest) const {
    const double lag_us = times_of(edge.child).ready_us - times_of(model.child).ready_us;
    const double known_us = times_of(model.child).ready_us - times_of(earliest.child).ready_us;
    return {message, lag_us, lag_us <= known_us ? known_us : 0, earliest.first, model.first};
  }

  void write_stand_in(const Edge& edge, bool sends, const Edge* model, const Edge* earliest) {
    const Rank actor = sends ? edge.sender : edge.receiver;
    const Rank siblings = sends ? siblings_after(edge) : 0;
    for (std::uint32_t index = 0; index < edge.segments; ++index) {
      Script::Message& message = writer_.script.messages[edge.first + index];
      if (model != nullptr) {
        const std::uint32_t like = model->first + std::min(index, model->segments - 1);
        writer_.follow(actor, sends ? Verb::follow_send : Verb::follow_receive,
                       lag_behind(like, edge, *model, *earliest));
        // A parent outside the sample shares its link with its neighbours, as the model's does.
        if (sends && !rule_.upward && is_far(*model) && cut_.times->is_interleaved())
          message.as_crowded_as = like;
      }
      writer_.act(actor, sends ? Verb::send : Verb::receive, edge.first + index);
      if (!sends) continue;
      writer_.pricer.post_with(message.passage, siblings);
      writer_.act(actor, Verb::finish_sends);
    }
  }

  ScriptWriter& writer_;
  const Sample& sample_;
  const Phase& phase_;
  Tree rule_;
  const Abridgement& cut_;
  std::vector<std::uint32_t> edge_above_;  ///< By member.

  Rank group_ = 0;
  std::vector<Edge> edges_;
  std::vector<Rank> children_;  ///< Of one participant after another.
  std::vector<std::size_t> children_ends_;
  std::vector<Rank> listed_;
  Program program_;
  std::vector<std::uint32_t> sent_;
};

}  // namespace

void write_tree(ScriptWriter& writer, const Phase& phase, const Tree& rule,
                std::span<const Participant> participants, const Abridgement& cut) {
  writer.set_traffic({});
  TreeScript script(writer, phase, rule, cut);
  while (!participants.empty()) {
    const auto end =
        std::ranges::upper_bound(participants, participants.front().group, {}, &Participant::group);
    script.write_group({participants.begin(), end});
    participants = {end, participants.end()};
  }
}

}  // namespace collcast
