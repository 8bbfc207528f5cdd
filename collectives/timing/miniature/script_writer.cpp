#include "collectives/timing/miniature/script_writer.hpp"

namespace collcast {

ScriptWriter::ScriptWriter(Pricer& prices, const Sample& sampled)
    : pricer(prices), sample(sampled), layout(prices.schedule().problem.layout) {
  script.actions.resize(static_cast<std::size_t>(sample.actors()));
}

void ScriptWriter::write(const Phase& phase, std::span<const Participant> participants,
                         const Abridgement& cut) {
  phase_ = &phase;
  place_of_rank_.clear();
  if (const auto* const steps = std::get_if<Steps>(&phase.rule)) {
    write_steps(*this, phase, *steps, participants, cut);
  } else if (const auto* const tree = std::get_if<Tree>(&phase.rule)) {
    write_tree(*this, phase, *tree, participants, cut);
  } else if (const auto* const copy = std::get_if<LocalCopy>(&phase.rule)) {
    const Operation operation{.type = Operation::Type::copy,
                              .range = {0, copy->count},
                              .scratch = copy->into_scratch ? copy->count : 0,
                              .pieces = copy->pieces};
    for (const Participant& participant : participants) work(participant.actor, operation);
  } else {
    write_explicit(std::get<Explicit>(phase.rule), participants, cut);
  }
}

void ScriptWriter::write_explicit(const Explicit& rule, std::span<const Participant> participants,
                                  const Abridgement& cut) {
  Program program;
  if (!cut.has_hub) {
    for (const Participant& participant : participants) {
      program.clear();
      rule.write(participant.member, program);
      for (const Operation& each : program)
        add_operation(participant, each,
                      each.peer == nobody ? nobody : phase_->map(participant.group, each.peer));
    }
    return;
  }
  std::vector<Participant> served;
  std::ranges::copy_if(
      participants, std::back_inserter(served),
      [&](const Participant& participant) { return cut.serves(participant.actor); });
  const auto members = static_cast<Rank>(served.size());
  const auto hub =
      static_cast<Rank>(std::ranges::find(served, rule.hub, &Participant::member) - served.begin());
  for (Rank member = 0; member < members; ++member) {
    program.clear();
    rule.write_resized(members, hub, member, program);
    for (const Operation& each : program)
      add_operation(served[member], each, each.peer == nobody ? nobody : served[each.peer].rank);
  }
}

void ScriptWriter::add_operation(const Participant& participant, const Operation& operation,
                                 Rank peer) {
  using Type = Operation::Type;
  if (operation.type == Type::finish_sends) return act(participant.actor, Verb::finish_sends);
  if (peer == nobody) return work(participant.actor, operation);
  const bool sends = operation.type == Type::send;
  const Verb verb = sends ? Verb::send : operation.type == Type::wait ? Verb::wait : Verb::receive;
  const Rank sender = sends ? participant.actor : sample.actor_of(peer);
  const Rank receiver = sends ? sample.actor_of(peer) : participant.actor;
  Channel& channel =
      channels_[static_cast<std::uint64_t>(sender) << 32 | static_cast<std::uint32_t>(receiver)];
  const std::size_t position = channel.seen.at(static_cast<std::size_t>(verb))++;
  if (position == channel.messages.size())
    channel.messages.push_back(add_message({}, sender, receiver, {}, 0));
  const std::uint32_t number = channel.messages[position];
  act(participant.actor, verb, number);
  if (!sends) return work(participant.actor, operation);
  const Elements count = operation.range.count;
  const Shares shares = route(participant.rank, peer);
  Passage passage = pricer.passage(participant.rank, peer, count, operation.duplex, Arrival::keep);
  pricer.post_with(passage, operation.siblings_after);
  script.messages[number] = {passage,    sender,       receiver, shares.begin,
                             shares.end, Script::none, count};
}

Rank ScriptWriter::add_stand_in() {
  script.actions.emplace_back();
  return static_cast<Rank>(script.actions.size() - 1);
}

void ScriptWriter::follow(Rank actor, Verb verb, const Script::Lag& lag) {
  act(actor, verb, static_cast<std::uint32_t>(script.lags.size()));
  script.lags.push_back(lag);
}

void ScriptWriter::work(Rank actor, const Operation& operation, double times) {
  using Type = Operation::Type;
  if (actor >= sample.ranks() || operation.type == Type::receive ||
      (operation.type == Type::wait && !is_reducing(operation.arrival)))
    return;
  Script::LocalWork task{
      Span::Activity::reduce, {}, times, operation.range.count, operation.scratch};
  TermKind kind = TermKind::reduce;
  if (operation.type == Type::copy) {
    task.activity = Span::Activity::copy;
    task.times *= static_cast<double>(operation.pieces);
    kind = TermKind::copy;
  } else if (operation.type == Type::compute) {
    task = {Span::Activity::compute, {}, operation.duration_us, 0, 0};
    kind = TermKind::compute;
  }
  const auto key = [](const Script::LocalWork& each) {
    return std::tie(each.activity, each.times, each.count, each.scratch);
  };
  if (script.local_work.empty() || key(script.local_work.back()) != key(task)) {
    task.cost = pricer.local(kind, task.count);
    if (task.cost.us == 0 && !pricer.charges_touch(task.scratch)) return;
    script.local_work.push_back(task);
  }
  act(actor, Verb::work, static_cast<std::uint32_t>(script.local_work.size() - 1));
}

std::uint32_t ScriptWriter::add_message(const Passage& passage, Rank sender, Rank receiver,
                                        Shares shares, Elements count) {
  script.messages.push_back(
      {passage, sender, receiver, shares.begin, shares.end, Script::none, count});
  return static_cast<std::uint32_t>(script.messages.size() - 1);
}

void ScriptWriter::add_share(std::uint32_t& server, const Use& use) {
  if (server == 0) server = ++servers_;
  script.shares.push_back({server - 1, use.resource, use.share});
}

void ScriptWriter::add_own_share(const Use& use) {
  constexpr std::size_t most_low = 1 << 18;
  if (use.id >= most_low) return add_share(high_servers_[use.id], use);
  if (use.id >= low_servers_.size()) low_servers_.resize(2 * use.id + 1);
  add_share(low_servers_[use.id], use);
}

ScriptWriter::Shares ScriptWriter::route(Rank from, Rank to) {
  if (!pricer.topology().has_sharing()) return {};
  const auto begin = static_cast<std::uint32_t>(script.shares.size());
  pricer.topology().route(from, to, false, uses_);
  for (const Use& use : uses_) add_own_share(use);
  return {begin, static_cast<std::uint32_t>(script.shares.size())};
}

void ScriptWriter::set_traffic(Traffic traffic) {
  traffic_ = std::move(traffic);
  links_.clear();
}

ScriptWriter::Shares ScriptWriter::route_in_traffic(Rank from, Rank to, Rank receiver) {
  const Topology& topology = pricer.topology();
  if (!topology.has_sharing() || std::max(from, to) >= layout.ranks) return {};
  Shares shares{.begin = static_cast<std::uint32_t>(script.shares.size())};
  const auto add = [&](std::optional<Use> use) {
    if (!use) return;
    // A tile stands for all the ranks that share a resource with it.
    if (traffic_.is_everyones && sample.tiling().splits_nodes() && !sample.is_whole()) {
      use->share = std::max(1.0F, static_cast<float>(topology.ranks_sharing(use->resource)) /
                                      static_cast<float>(sample.tiling().size()));
      return add_share(link_servers_[{-1 - sample.tiling().tile_of(from), use->id}], *use);
    }
    add_own_share(*use);
  };
  if (layout.node_of(from) == layout.node_of(to)) {
    add(topology.memory_of(from));
  } else {
    add(topology.nic_of(from, false));
    add(topology.nic_of(receiver, true));
  }
  add_links_in_traffic(from, to, shares);
  return shares;
}

void ScriptWriter::add_links_in_traffic(Rank from, Rank to, Shares& shares) {
  for (const Use& use : links_in_traffic(from, to))
    add_share(link_servers_[{layout.node_of(from), use.id}], use);
  shares.end = static_cast<std::uint32_t>(script.shares.size());
}

const std::vector<Use>& ScriptWriter::links_in_traffic(Rank from, Rank to) {
  static const std::vector<Use> no_links;
  const Fabric* const fabric = pricer.topology().shared_fabric();
  if (fabric == nullptr || std::max(from, to) >= layout.ranks) return no_links;
  const std::pair nodes(layout.node_of(from), layout.node_of(to));
  if (nodes.first == nodes.second) return no_links;
  const auto [place, is_new] = links_.try_emplace(nodes);
  if (is_new && traffic_.link_load) {
    place->second = {{Resource::network_link, 0, static_cast<float>(*traffic_.link_load)}};
  } else if (is_new) {
    const auto partner = [&, core = layout.core_of(from)](Rank node) {
      return partner_of(node, core);
    };
    fabric->route_for_all(nodes.first, nodes.second, partner, place->second);
  }
  return place->second;
}

/// Each rank's rivals are those at its own position in the other nodes.
Rank ScriptWriter::partner_of(Rank node, Rank core) {
  if (core >= layout.ranks_on(node)) return nobody;
  const Rank rank = layout.rank_at(node, core);
  const RankMap& map = phase_->map;
  const Rank members = phase_->members();
  if (map.rank_of && place_of_rank_.empty()) {
    place_of_rank_.assign(static_cast<std::size_t>(pricer.schedule().endpoints()), {0, members});
    for (Rank group = 0; group < map.groups; ++group) {
      for (Rank member = 0; member < members; ++member)
        place_of_rank_[map(group, member)] = {group, member};
    }
  }
  const auto [group, member] = map.rank_of ? place_of_rank_[rank] : std::pair(0, rank);
  const Rank target = member < members ? traffic_.target_of(member) : nobody;
  if (target == nobody || map(group, target) >= layout.ranks) return nobody;
  return layout.node_of(map(group, target));
}

Script whole_script(Pricer& pricer) {
  require_listable(pricer.schedule());
  const Sample everyone(pricer.schedule());
  ScriptWriter writer(pricer, everyone);
  writer.script.messages.reserve(static_cast<std::size_t>(pricer.schedule().message_count()));
  for (const Phase& phase : pricer.schedule().phases)
    writer.write(phase, everyone.participants_in(phase), {});
  return writer.take();
}

}  // namespace collcast
