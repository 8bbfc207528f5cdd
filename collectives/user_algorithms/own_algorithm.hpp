#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/schedule/schedule.hpp"

// An algorithm that a user wrote down, in place of one from the catalogue.
namespace collcast {

class Field;

constexpr Bytes max_own_file_bytes = 64 * mebibyte;
constexpr std::size_t max_own_messages = 1 << 20;
constexpr std::int64_t max_own_blocks = 4096;

/// In each step a rank does its own work, sends what it then holds, and waits for all its messages.
/// No barrier lies between steps.
struct OwnAlgorithm {
  /// What the ranges count.
  enum class Unit : std::uint8_t {
    blocks,
    bytes,
    unplaced_bytes,  ///< Only a message's length is known, and not which data it holds.
  };
  struct Message {
    Rank from = 0;
    Rank to = 0;
    Range range;
    bool reduces = false;
    std::size_t line = 0;  ///< Of its receive, in a GOAL file.
  };
  struct Work {
    Rank rank = 0;
    double duration_us = 0;
  };
  struct Step {
    std::vector<Work> work;
    std::vector<Message> messages;
  };

  std::string name = "own";
  Rank ranks = 0;
  Unit unit = Unit::blocks;
  std::int64_t blocks = 1;  ///< That the buffer is cut into.
  /// Whether each rank first copies its input. Unset: in Allreduce and Allgather, as libraries do.
  std::optional<bool> copies_input;
  std::vector<Step> steps;
};

/// Reads a list of steps, or an object that has one as `steps`, for a job of `ranks`.
OwnAlgorithm read_steps(const Field& document, Rank ranks);

/// Reads GOAL. Each message goes in the first step in which both its ends are ready. Throws if some
/// operation never can be.
OwnAlgorithm parse_goal(std::string_view text, const std::string& source);

/// Either of those, told by its content, and named after `source` unless it names itself.
OwnAlgorithm parse_own_algorithm(std::string_view text, const std::string& source, Rank ranks);

/// Throws if the algorithm does not fit the call.
Schedule build_schedule(const Problem& problem, const OwnAlgorithm& algorithm);

/// A message's part of the call's buffer.
Range elements_of(const Problem& problem, const OwnAlgorithm& algorithm,
                  const OwnAlgorithm::Message& message);

struct Proof {
  std::optional<std::string> fault;   ///< With the rank and the step.
  std::optional<std::string> caveat;  ///< What could not be proved.
};

/// Steps in blocks are proved for every size at once.
Proof prove(Problem problem, const OwnAlgorithm& algorithm);

}  // namespace collcast
