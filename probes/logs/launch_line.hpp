#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/vocabulary.hpp"

namespace collcast {

/// A library's variables by name. Open MPI's are named as after `--mca`.
using Settings = std::map<std::string, std::string>;

/// Where the ranks of a job ran, as far as it is known.
struct JobLayout {
  std::optional<Rank> ranks;
  std::optional<Rank> nodes;
  std::optional<Rank> ranks_per_node;
  Placement placement = Placement::block;

  bool operator==(const JobLayout&) const = default;
};

struct LaunchLine {
  JobLayout layout;
  std::string program;  ///< Without its folder; empty unless it is a benchmark that we know of.
  Settings settings;
  std::string hosts;  ///< With commas between, if the command lists them.
};

/// Reads a command that starts a job with mpirun, srun, jsrun or their like, or a `#SBATCH` line.
std::optional<LaunchLine> read_launch_line(const std::vector<std::string_view>& words);

/// The benchmark that a word of a command names, without its folder; else empty.
std::string_view benchmark_program(std::string_view word);

/// Keeps `NAME=VALUE` if it is a library's variable that bears on algorithms or transports.
void keep_assignment(Settings& settings, std::string_view word);

}  // namespace collcast
