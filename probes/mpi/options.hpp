#pragma once

#include <string>
#include <vector>

#include "collectives/schedule/problem.hpp"

namespace collcast::probe {

/// One call of the library to time.
struct Case {
  Problem problem;
  std::string algorithm;
  int ranks_per_node = 0;  ///< The most to take from a node; 0 takes the first ranks.
};

struct Options {
  enum class Task : std::uint8_t { measure, execute, aggregate, help, library };

  Task task = Task::measure;
  std::string output;
  std::string switch_address;  ///< Where the aggregator listens.
  bool may_overwrite = false;
  bool stream = false;
  bool quick = false;
  bool compute = false;
  bool survey = false;  ///< In place of the point-to-point probes.
  std::string matrix;   ///< Whose product to time, in place of everything else.
  bool point_to_point = true;
  std::optional<double> budget_s;
  std::optional<int> least_samples;
  unsigned seed = 1;

  std::vector<Collective> collectives;
  std::vector<std::string> algorithms;  ///< Empty: all.
  std::vector<Bytes> sizes;
  std::vector<int> ranks;
  std::vector<Case> cases;
  std::optional<Datatype> datatype;
  Problem call;  ///< The root, segment size, fan-out and, for `execute`, ranks per node.
};

extern const char* const usage;

Options parse_options(int count, char** arguments);

}  // namespace collcast::probe
