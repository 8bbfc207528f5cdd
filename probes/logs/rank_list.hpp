#pragma once

#include <map>
#include <optional>
#include <set>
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
    std::string_view bus;  ///< The GPU's address in its node.
    int namesake = 0;      ///< Tells nodes apart whose names were blanked.
  };

  void add(Rank rank, Entry entry);
  /// Notes a line such as `...`, after which the last rank listed need not be the job's last.
  void read_gap(std::string_view line);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  /// Of all groups together; nothing if the end of the list is missing.
  [[nodiscard]] std::optional<Rank> ranks() const;
  [[nodiscard]] int groups() const;
  /// As `Measurement::hosts` has them. Empty unless the list names all.
  [[nodiscard]] std::string hosts() const;
  /// Of one group, in a job of `ranks` in all.
  [[nodiscard]] JobLayout layout(Rank ranks) const;

 private:
  [[nodiscard]] std::optional<Rank> ranks_per_node_of_part(Rank ranks) const;

  std::map<Rank, Entry> entries_;
  std::map<std::tuple<std::string_view, Rank, std::string_view>, int> uses_of_gpu_;
  bool ends_in_gap_ = false;
};

/// As `Measurement::hosts` has them.
std::string hosts_text(const std::set<std::string_view>& hosts);

}  // namespace collcast
