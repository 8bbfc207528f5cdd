#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <list>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "collectives/user_algorithms/own_algorithm.hpp"
#include "models/files/text_file.hpp"
#include "models/names.hpp"

namespace collcast {
namespace {

/// Says which data a receive holds. It is a comment, so that LogGOPSim passes it over.
constexpr std::string_view placement_mark = "collcast:";

struct GoalOperation {
  enum class Type : std::uint8_t { send, recv, calc };
  Type type = Type::calc;
  bool is_placed = false;
  bool reduces = false;
  bool is_done = false;
  Rank rank = 0;
  Rank peer = nobody;
  std::int64_t tag = 0;
  Range bytes;  ///< Of a calc, the count is in nanoseconds.
  std::size_t line = 0;
  std::size_t unmet = 0;
  std::vector<std::uint32_t> after_start;
  std::vector<std::uint32_t> after_end;
};

class GoalParser {
 public:
  explicit GoalParser(const std::string& source) : where_{source} {}

  void read(std::string_view text) {
    for (const std::string_view line : lines_of(text)) {
      ++where_.number;
      const std::string code = without_comments(line);
      const std::vector<std::string_view> words = words_of(code, " \t:{");
      if (!words.empty()) read_statement(words, code.find(':') != std::string::npos);
    }
    if (rank_ != nobody)
      fail(fmt::format("rank {} has no closing brace; was the file cut short?", rank_));
    if (ranks == 0)
      throw InputError(
          {where_.file},
          "this is neither GOAL, which begins with num_ranks, nor a JSON list of steps");
  }

  Rank ranks = 0;
  std::vector<GoalOperation> operations;

 private:
  using Words = std::span<const std::string_view>;

  [[noreturn]] void fail(const std::string& cause) const { throw InputError(where_, cause); }

  std::string without_comments(std::string_view line) {
    std::string code;
    while (!line.empty()) {
      if (in_comment_) {
        const std::size_t end = line.find("*/");
        if (end == std::string_view::npos) break;
        line.remove_prefix(end + 2);
        in_comment_ = false;
      } else if (line.starts_with("/*")) {
        line.remove_prefix(2);
        in_comment_ = true;
      } else if (line.starts_with("//")) {
        if (const std::string_view remark = trim(line.substr(2));
            remark.starts_with(placement_mark))
          read_placement(words_of(remark.substr(placement_mark.size())));
        break;
      } else {
        code += line.front();
        line.remove_prefix(1);
      }
    }
    return code;
  }

  [[nodiscard]] std::int64_t number(Words words, std::size_t index, const char* what,
                                    std::int64_t low, std::int64_t high) const {
    const std::string_view word = index < words.size() ? words[index] : "";
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size() || value < low || value > high)
      fail(fmt::format("{} is missing, or not a whole number from {} to {}", what, low, high));
    return value;
  }

  void read_placement(Words words) {
    const bool has_run = words.size() == 5 && words[3] == "run";
    if ((words.size() != 3 && !has_run) || (words[0] != "keep" && words[0] != "reduce") ||
        words[1] != "at")
      fail("write this as `// collcast: keep|reduce at OFFSET [run BYTES]`");
    next_.is_placed = true;
    next_.reduces = words[0] == "reduce";
    next_.bytes.first = number(words, 2, "the offset", 0, max_bytes);
    next_.bytes.run = has_run ? number(words, 4, "the run", 1, max_bytes) : 0;
  }

  void read_statement(Words words, bool has_label) {
    if (rank_ == nobody) {
      if (words[0] == "num_ranks" && ranks == 0) {
        ranks = static_cast<Rank>(number(words, 1, "num_ranks", 1, max_ranks));
      } else if (words[0] == "rank" && ranks > 0) {
        rank_ = static_cast<Rank>(number(words, 1, "the rank", 0, ranks - 1));
        if (words.back() == "}") rank_ = nobody;
      } else {
        fail(ranks == 0 ? "expected `num_ranks N` of GOAL, or a JSON list of steps"
                        : "expected `rank N {`");
      }
    } else if (words[0] == "}") {
      rank_ = nobody;
      labels_ = {};
    } else if (words.size() == 3 && (words[1] == "requires" || words[1] == "irequires")) {
      const std::uint32_t later = labelled(words[0]);
      GoalOperation& earlier = operations[labelled(words[2])];
      (words[1] == "requires" ? earlier.after_end : earlier.after_start).push_back(later);
      ++operations[later].unmet;
    } else {
      if (has_label && !labels_.emplace(words[0], operations.size()).second)
        fail(fmt::format("rank {} has this label already", rank_));
      read_operation({words.begin() + (has_label ? 1 : 0), words.end()});
    }
  }

  [[nodiscard]] std::uint32_t labelled(std::string_view label) const {
    const auto found = labels_.find(std::string(label));
    if (found == labels_.end())
      fail(fmt::format("rank {} has no label \"{}\" above this line", rank_, label.substr(0, 40)));
    return found->second;
  }

  void read_operation(std::vector<std::string_view> words) {
    if (operations.size() == 3 * max_own_messages)
      fail(fmt::format("there are more operations than the limit of {}", 3 * max_own_messages));
    GoalOperation operation = std::exchange(next_, {});
    operation.rank = rank_;
    operation.line = where_.number;
    const std::string_view verb = words.empty() ? "" : words[0];
    if (verb == "calc") {
      operation.bytes.count = number(words, 1, "the time", 0, std::int64_t{1} << 50);
    } else if (verb == "send" || verb == "recv") {
      operation.type = verb == "send" ? GoalOperation::Type::send : GoalOperation::Type::recv;
      read_message(std::move(words), operation);
    } else {
      fail("expected send, recv, calc, requires or irequires");
    }
    if (operation.is_placed && verb != "recv") fail("a `// collcast:` line goes just above a recv");
    operations.push_back(std::move(operation));
  }

  void read_message(std::vector<std::string_view> words, GoalOperation& operation) const {
    std::erase(words, "b");
    if (words.size() < 4 || words[2] != (words[0] == "send" ? "to" : "from"))
      fail("write a message as `send 8b to 1 tag 0` or `recv 8b from 0 tag 0`");
    if (std::ranges::count(words, "-1") > 0)
      fail("a message from any rank or with any tag has no one schedule; name them");
    if (words[1].ends_with('b')) words[1].remove_suffix(1);
    operation.bytes.count = number(words, 1, "the size", 0, max_bytes);
    operation.peer = static_cast<Rank>(number(words, 3, "the other rank", 0, ranks - 1));
    if (operation.peer == rank_) fail(fmt::format("rank {} has a message with itself", rank_));
    if (operation.bytes.run > 0 && operation.bytes.count / operation.bytes.run > max_own_blocks)
      fail(fmt::format("the message has more runs than the limit of {}", max_own_blocks));
    for (std::size_t index = 4; index < words.size(); index += 2) {
      if (words[index] == "tag") {
        operation.tag = number(words, index + 1, "the tag", 0, UINT32_MAX);
      } else if (words[index] == "cpu" || words[index] == "nic") {
        if (number(words, index + 1, "the cpu or nic", 0, UINT8_MAX) != 0)
          fail("a rank has one cpu and one nic here, both 0");
      } else {
        fail("expected tag, cpu or nic after the other rank");
      }
    }
  }

  SourceLine where_;
  bool in_comment_ = false;
  Rank rank_ = nobody;
  GoalOperation next_;
  std::unordered_map<std::string, std::uint32_t> labels_;
};

/// Runs the graph in steps, as if every send waited for its receive.
class GoalStepper {
 public:
  GoalStepper(std::vector<GoalOperation> operations, std::string source)
      : operations_(std::move(operations)), source_(std::move(source)) {}

  void write_steps(OwnAlgorithm& algorithm) {
    places_data_ = std::ranges::any_of(operations_, &GoalOperation::is_placed);
    algorithm.unit = places_data_ ? OwnAlgorithm::Unit::bytes : OwnAlgorithm::Unit::unplaced_bytes;
    for (std::uint32_t index = 0; index < operations_.size(); ++index) {
      if (operations_[index].unmet == 0) ready_.push_back(index);
    }
    while (!ready_.empty()) {
      OwnAlgorithm::Step& step = algorithm.steps.emplace_back();
      for (; !ready_.empty(); ready_.pop_front()) start(ready_.front(), step);
      for (const std::uint32_t index : std::exchange(in_flight_, {})) finish(operations_[index]);
      std::ranges::sort(ready_);
    }
    require_completion(algorithm.steps.size());
  }

 private:
  using Channel = std::tuple<Rank, Rank, std::int64_t>;

  void release(const std::vector<std::uint32_t>& followers) {
    for (const std::uint32_t index : followers) {
      if (--operations_[index].unmet == 0) ready_.push_back(index);
    }
  }

  void finish(GoalOperation& operation) {
    operation.is_done = true;
    release(operation.after_end);
  }

  void start(std::uint32_t index, OwnAlgorithm::Step& step) {
    GoalOperation& operation = operations_[index];
    release(operation.after_start);
    if (operation.type == GoalOperation::Type::calc) {
      if (operation.bytes.count > 0)
        step.work.push_back({operation.rank, 1e-3 * static_cast<double>(operation.bytes.count)});
      return finish(operation);
    }
    const bool sends = operation.type == GoalOperation::Type::send;
    const Channel channel = sends ? Channel{operation.rank, operation.peer, operation.tag}
                                  : Channel{operation.peer, operation.rank, operation.tag};
    std::list<std::uint32_t>& waiting = unmatched_[channel];
    if (waiting.empty() || operations_[waiting.front()].type == operation.type)
      return waiting.push_back(index);
    const GoalOperation& other = operations_[waiting.front()];
    in_flight_.insert(in_flight_.end(), {index, waiting.front()});
    waiting.pop_front();
    if (waiting.empty()) unmatched_.erase(channel);
    step.messages.push_back(sends ? message_of(operation, other) : message_of(other, operation));
  }

  [[nodiscard]] OwnAlgorithm::Message message_of(const GoalOperation& send,
                                                 const GoalOperation& recv) const {
    if (send.bytes.count > recv.bytes.count) {
      throw InputError({source_, recv.line},
                       fmt::format("rank {} receives {} bytes, but line {} sends it {}", recv.rank,
                                   recv.bytes.count, send.line, send.bytes.count));
    }
    if (places_data_ && !recv.is_placed)
      throw InputError({source_, recv.line},
                       "this recv has no `// collcast:` line, though others do");
    return {send.rank,
            recv.rank,
            {recv.bytes.first, send.bytes.count, recv.bytes.run},
            recv.reduces,
            recv.line};
  }

  void require_completion(std::size_t steps) const {
    const GoalOperation* stuck = nullptr;
    for (const GoalOperation& operation : operations_) {
      // One that has started is nearer the cause than one that waits behind it.
      if (!operation.is_done && (stuck == nullptr || (stuck->unmet > 0 && operation.unmet == 0)))
        stuck = &operation;
    }
    if (stuck == nullptr) return;
    const std::string cause =
        stuck->unmet > 0 ? "its operations require each other in a circle"
        : stuck->type == GoalOperation::Type::send
            ? fmt::format(
                  "rank {} never starts a recv with tag {} (no send may count on buffering)",
                  stuck->peer, stuck->tag)
            : fmt::format("rank {} never starts a send with tag {}", stuck->peer, stuck->tag);
    throw InputError({source_, stuck->line},
                     fmt::format("rank {} still waits when all stop, in step {}: {}", stuck->rank,
                                 steps, cause));
  }

  std::vector<GoalOperation> operations_;
  std::string source_;
  bool places_data_ = false;
  std::deque<std::uint32_t> ready_;
  std::vector<std::uint32_t> in_flight_;
  std::map<Channel, std::list<std::uint32_t>> unmatched_;
};

}  // namespace

OwnAlgorithm parse_goal(std::string_view text, const std::string& source) {
  GoalParser parser(source);
  parser.read(without_styling(text));
  OwnAlgorithm algorithm{.ranks = parser.ranks};
  GoalStepper(std::move(parser.operations), source).write_steps(algorithm);
  return algorithm;
}

}  // namespace collcast
