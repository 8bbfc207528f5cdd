#include "collectives/user_algorithms/goal_export.hpp"

#include <fmt/format.h>

#include <map>

#include "collectives/schedule/programs.hpp"

namespace collcast {
namespace {

/// Writes a program as a graph in which each operation needs only what directly precedes it.
class GoalWriter {
 public:
  GoalWriter(std::string& text, const Problem& problem, const Program& program)
      : out_(std::back_inserter(text)),
        width_(width_of(problem.datatype)),
        buffer_count_(problem.buffer_count()) {
    for (const Operation& operation : program) {
      if (operation.type == Operation::Type::wait)
        arrivals_[operation.peer].push_back(operation.arrival);
    }
  }

  void write(const Operation& operation) {
    switch (operation.type) {
      case Operation::Type::receive: {
        // LogGOPSim can post receives out of order, so each message of a pair has its own tag.
        std::vector<std::size_t>& posted = receives_[operation.peer];
        write_placement(operation.range, arrivals_[operation.peer].at(posted.size()));
        fmt::format_to(out_, "l{}: recv {}b from {} tag {}\n", ++label_,
                       operation.range.count * width_, operation.peer, posted.size());
        posted.push_back(label_);
        write_dependencies();
        // Otherwise a root that only receives would name every earlier message each time.
        if (completed_.size() > most_named) {
          completed_.clear();
          last_started_ = label_;
        }
        break;
      }
      case Operation::Type::send:
        fmt::format_to(out_, "l{}: send {}b to {} tag {}\n", ++label_,
                       operation.range.count * width_, operation.peer, sent_[operation.peer]++);
        write_dependencies();
        completed_.clear();
        last_started_ = label_;
        open_sends_.push_back(label_);
        break;
      case Operation::Type::finish_sends:
        completed_.insert(completed_.end(), open_sends_.begin(), open_sends_.end());
        if (!open_sends_.empty()) last_started_.reset();
        open_sends_.clear();
        break;
      case Operation::Type::wait:
        completed_.push_back(receives_[operation.peer].at(awaited_[operation.peer]++));
        break;
      default:
        break;
    }
  }

 private:
  static constexpr std::size_t most_named = 8;

  /// LogGOPSim passes over a comment on a line of its own; `parse_goal` reads it.
  void write_placement(const Range& range, Arrival arrival) {
    fmt::format_to(out_, "// collcast: {} at {}", arrival == Arrival::keep ? "keep" : "reduce",
                   range.first % std::max<Elements>(1, buffer_count_) * width_);
    if (range.run != 0) fmt::format_to(out_, " run {}", range.run * width_);
    *out_ = '\n';
  }

  void write_dependencies() {
    for (const std::size_t earlier : completed_)
      fmt::format_to(out_, "l{} requires l{}\n", label_, earlier);
    if (last_started_) fmt::format_to(out_, "l{} irequires l{}\n", label_, *last_started_);
  }

  std::back_insert_iterator<std::string> out_;
  Bytes width_;
  Elements buffer_count_;
  std::map<Rank, std::vector<Arrival>> arrivals_;
  std::size_t label_ = 0;
  std::optional<std::size_t> last_started_;
  std::vector<std::size_t> completed_;
  std::vector<std::size_t> open_sends_;
  std::map<Rank, std::vector<std::size_t>> receives_;
  std::map<Rank, std::size_t> awaited_;
  std::map<Rank, std::size_t> sent_;
};

}  // namespace

std::string to_goal(const Schedule& schedule) {
  std::string text = fmt::format("num_ranks {}\n", schedule.endpoints());
  Rank rank = 0;
  for (const Program& program : all_programs(schedule)) {
    text += fmt::format("\nrank {} {{\n", rank++);
    GoalWriter writer(text, schedule.problem, program);
    for (const Operation& operation : program) writer.write(operation);
    text += "}\n";
  }
  return text;
}

}  // namespace collcast
