#include <fmt/format.h>

#include <filesystem>

#include "collectives/user_algorithms/own_algorithm.hpp"
#include "models/files/json_document.hpp"
#include "models/files/text_file.hpp"

namespace collcast {
namespace {

OwnAlgorithm::Message read_own_message(const Field& field, const OwnAlgorithm& algorithm) {
  static const std::vector<std::string> keys = {"from", "to", "block", "count", "run", "reduce"};
  field.allow_only(keys);
  const auto rank = [&](const char* key) {
    const Rank value = field[key].count(0);
    if (value >= algorithm.ranks)
      field[key].fail(fmt::format("there is no rank {} in a job of {}", value, algorithm.ranks));
    return value;
  };
  OwnAlgorithm::Message message{rank("from"), rank("to"), {0, algorithm.blocks}};
  if (message.from == message.to) field.fail(fmt::format("rank {} sends to itself", message.to));
  if (const auto block = field.find("block"))
    message.range = {block->integer(0, algorithm.blocks - 1), 1};
  if (const auto count = field.find("count"))
    message.range.count = count->integer(0, algorithm.blocks);
  if (const auto run = field.find("run")) message.range.run = run->integer(0, algorithm.blocks);
  field.read_flag("reduce", message.reduces);
  return message;
}

}  // namespace

OwnAlgorithm read_steps(const Field& document, Rank ranks) {
  OwnAlgorithm algorithm{.ranks = ranks, .blocks = ranks};
  const bool is_bare = document.json().is_array();
  if (!is_bare) {
    document.allow_only({"name", "blocks", "copies_input", "steps"});
    document.read_text("name", algorithm.name);
    if (const auto blocks = document.find("blocks"))
      algorithm.blocks = blocks->integer(1, max_own_blocks);
    if (const auto copies = document.find("copies_input")) algorithm.copies_input = copies->flag();
  }
  std::size_t messages = 0;
  for (const Field& step : (is_bare ? document : document["steps"]).items()) {
    messages += std::max<std::size_t>(1, step.json().size());
    if (messages > max_own_messages)
      step.fail(
          fmt::format("there are more steps or messages than the limit of {}", max_own_messages));
    std::vector<OwnAlgorithm::Message>& list = algorithm.steps.emplace_back().messages;
    for (const Field& message : step.items()) list.push_back(read_own_message(message, algorithm));
  }
  return algorithm;
}

OwnAlgorithm parse_own_algorithm(std::string_view text, const std::string& source, Rank ranks) {
  if (std::ssize(text) > max_own_file_bytes)
    throw InputError({source}, "it is above the limit of " + format_bytes(max_own_file_bytes));
  const char opening = opening_of(text);
  OwnAlgorithm algorithm =
      opening == '[' || opening == '{'
          ? read_json(text, source, [&](const Field& root) { return read_steps(root, ranks); })
          : parse_goal(text, source);
  if (algorithm.name == OwnAlgorithm().name)
    algorithm.name = std::filesystem::path(source).filename().string();
  return algorithm;
}

}  // namespace collcast
