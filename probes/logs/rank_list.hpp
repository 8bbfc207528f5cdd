#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "probes/logs/launch_line.hpp"

namespace collcast {

/// The ranks and their hosts as a job prints them. People shorten such lists before pasting them.
class RankList {
 public:
  struct Entry {
    std::string_view host;
    std::optional<Rank> device;
    Rank group = 0;
  };

  void add(Rank rank, const Entry& entry);
  /// Notes a line such as `...`, after which the last rank listed need not be the job's last.
  void read_gap(std::string_view line);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  /// Of all groups together; nothing if the end of the list is missing.
  [[nodiscard]] std::optional<Rank> ranks() const;
  [[nodiscard]] int groups() const;
  /// Of one group, in a job of `ranks` in all.
  [[nodiscard]] JobLayout layout(Rank ranks) const;

 private:
  [[nodiscard]] std::optional<Rank> ranks_per_node_of_part(Rank ranks) const;

  std::map<Rank, Entry> entries_;
  bool ends_in_gap_ = false;
};

}  // namespace collcast
