#include "collectives/schedule/programs.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>

#include "collectives/schedule/tree_program.hpp"

namespace collcast {
namespace {

using Type = Operation::Type;

/// Writes the operations of one phase, with members where ranks will stand.
class PhaseWriter {
 public:
  PhaseWriter(const Schedule& schedule, const Phase& phase)
      : layout_(schedule.problem.layout), phase_(phase), opens_call_(schedule.opens_with(phase)) {
    if (const Tree* const tree = std::get_if<Tree>(&phase.rule)) find_parents(tree->shape);
  }

  void append(Rank group, Rank member, Program& program) {
    const std::size_t begin = program.size();
    std::visit([&](const auto& rule) { write(rule, member, program); }, phase_.rule);
    bool has_received = !opens_call_;
    for (std::size_t index = begin; index < program.size(); ++index) {
      Operation& operation = program[index];
      has_received |= operation.type == Type::wait;
      if (has_received && operation.type == Type::send && operation.duplex == Duplex::one_way)
        operation.duplex = Duplex::onward;
      if (operation.peer != nobody) operation.peer = phase_.map(group, operation.peer);
      operation.range.first += phase_.offset + group * phase_.group_offset;
    }
    if (const Tree* const tree = std::get_if<Tree>(&phase_.rule); tree != nullptr && !tree->upward)
      count_siblings(layout_, phase_.map(group, member), std::span(program).subspan(begin));
  }

 private:
  void find_parents(const TreeShape& shape) {
    parents_.assign(static_cast<std::size_t>(shape.members), nobody);
    for (Rank member = 0; member < shape.members; ++member) {
      children_.clear();
      shape.children(member, children_);
      for (const Rank child : children_) {
        if (child != member) parents_[child] = member;
      }
    }
  }

  static void write(const LocalCopy& rule, Rank /*member*/, Program& program) {
    program.push_back({.type = Type::copy,
                       .range = {0, rule.count},
                       .scratch = rule.into_scratch ? rule.count : 0,
                       .pieces = rule.pieces});
  }

  static void write(const Explicit& rule, Rank member, Program& program) {
    rule.write(member, program);
  }

  void write(const Steps& rule, Rank member, Program& program) const {
    Program sends;
    Program waits;
    for (std::int64_t step = 0; step < rule.steps; ++step) {
      sends.clear();
      waits.clear();
      for (Rank lane = 0, lanes = rule.lanes_in(step); lane < lanes; ++lane) {
        const Move own = rule.move(step, lane, member);
        if (own.from != nobody) {
          const Move theirs = rule.move(step, lane, own.from);
          program.push_back({.type = Type::receive, .peer = own.from, .range = theirs.sent});
          waits.push_back({.type = Type::wait,
                           .arrival = theirs.arrival,
                           .peer = own.from,
                           .range = theirs.sent,
                           .scratch = rule.scratch_for(step, theirs)});
        }
        if (own.to != nobody) {
          sends.push_back({.type = Type::send,
                           .duplex = own.duplex(opens_call_ && step == 0),
                           .peer = own.to,
                           .range = own.sent});
        }
      }
      if (!sends.empty()) sends.push_back({.type = Type::finish_sends});
      program.insert(program.end(), sends.begin(), sends.end());
      program.insert(program.end(), waits.begin(), waits.end());
    }
  }

  void write(const Tree& rule, Rank member, Program& program) {
    children_.clear();
    rule.shape.children(member, children_);
    append_tree_program(rule, {member, parents_[member], children_}, program);
  }

  const Layout& layout_;
  const Phase& phase_;
  bool opens_call_;
  std::vector<Rank> parents_;
  std::vector<Rank> children_;
};

/// `program_for` gives the program to extend for an endpoint, or null to pass it over.
void write_programs(const Schedule& schedule, const std::function<Program*(Rank)>& program_for) {
  for (const Phase& phase : schedule.phases) {
    PhaseWriter writer(schedule, phase);
    for (Rank group = 0; group < phase.map.groups; ++group) {
      for (Rank member = 0, members = phase.members(); member < members; ++member) {
        if (Program* const program = program_for(phase.map(group, member))) {
          writer.append(group, member, *program);
        }
      }
    }
  }
}

}  // namespace

Program program_of(const Schedule& schedule, Rank endpoint) {
  Program program;
  write_programs(schedule, [&](Rank other) { return other == endpoint ? &program : nullptr; });
  return program;
}

void require_listable(const Schedule& schedule) {
  if (schedule.message_count() > max_listed_messages) {
    throw Error(schedule.algorithm + " has more messages here than the limit of " +
                std::to_string(static_cast<std::int64_t>(max_listed_messages)) +
                " for listing them; use fewer ranks or larger segments");
  }
}

std::vector<Program> all_programs(const Schedule& schedule) {
  require_listable(schedule);
  std::vector<Program> programs(static_cast<std::size_t>(schedule.endpoints()));
  write_programs(schedule, [&](Rank endpoint) { return &programs[endpoint]; });
  return programs;
}

MatchedPrograms match_messages(std::vector<Program> programs) {
  struct Channel {
    std::vector<std::uint32_t> messages;
    std::array<std::size_t, 3> seen{};  ///< Sends, receives and waits so far.
  };
  std::unordered_map<std::uint64_t, Channel> channels;
  MatchedPrograms matched{.programs = std::move(programs)};
  matched.message_of.resize(matched.programs.size());
  for (std::uint64_t endpoint = 0; endpoint < matched.programs.size(); ++endpoint) {
    std::vector<std::uint32_t>& numbers = matched.message_of[endpoint];
    numbers.reserve(matched.programs[endpoint].size());
    for (const Operation& operation : matched.programs[endpoint]) {
      numbers.push_back(0);
      if (operation.peer == nobody) continue;
      const auto peer = static_cast<std::uint64_t>(operation.peer);
      const bool sends = operation.type == Type::send;
      Channel& channel = channels[sends ? endpoint << 32 | peer : peer << 32 | endpoint];
      const std::size_t position =
          channel.seen.at(sends ? 0 : 1 + static_cast<std::size_t>(operation.type == Type::wait))++;
      if (position == channel.messages.size()) channel.messages.push_back(matched.messages++);
      numbers.back() = channel.messages[position];
    }
  }
  return matched;
}

std::vector<Traffic> traffic_of(const Schedule& schedule) {
  std::vector<Traffic> traffic;
  Rank from = 0;
  for (const Program& program : all_programs(schedule)) {
    std::map<Rank, Traffic> by_receiver;
    for (const Operation& operation : program) {
      if (operation.type != Type::send) continue;
      Traffic& pair =
          by_receiver.try_emplace(operation.peer, Traffic{from, operation.peer}).first->second;
      ++pair.messages;
      pair.bytes += operation.range.count * width_of(schedule.problem.datatype);
    }
    for (const auto& entry : by_receiver) traffic.push_back(entry.second);
    ++from;
  }
  return traffic;
}

}  // namespace collcast
