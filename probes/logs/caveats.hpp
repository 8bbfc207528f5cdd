#pragma once

#include <set>

#include "probes/logs/import.hpp"

namespace collcast {

/// Gathers what a user must be told of one file's rows: wrong results, and facts that contradict a
/// flag.
class Caveats {
 public:
  explicit Caveats(const ImportOptions& options) : options_(&options) {}

  void check(const Measurement& row);
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct Failure {
    SourceLine first;
    std::set<Bytes> sizes;
  };

  void contradict(const Measurement& row, const std::string& flag, const std::string& given,
                  const std::string& stated);

  const ImportOptions* options_;
  std::map<std::string, std::string> by_flag_;
  std::map<Kind, Failure> failures_;
  std::string last_library_;
};

}  // namespace collcast
