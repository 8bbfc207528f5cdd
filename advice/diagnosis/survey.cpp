#include "advice/diagnosis/survey.hpp"

#include <fmt/format.h>

#include <set>

#include "advice/diagnosis/series.hpp"
#include "models/statistics.hpp"

namespace collcast::diagnosis {
namespace {

/// Healthy links of one kind differ by far less, and the mildest fault halves a rate.
constexpr double slow_pair_factor = 1.4;

struct TimedPair {
  std::size_t row = 0;
  std::array<std::string, 2> hosts;
  double per_byte_us = 0;
  bool is_slow = false;

  [[nodiscard]] int ends_in(const std::set<std::string>& nodes) const {
    return (nodes.contains(hosts[0]) ? 1 : 0) + (nodes.contains(hosts[1]) ? 1 : 0);
  }
};

/// The few nodes whose pairs are the slow ones. None if it takes more than `most_share` of all.
std::set<std::string> nodes_at_fault(const std::vector<TimedPair>& pairs, double most_share) {
  struct Record {
    double slow = 0;
    double all = 0;
    std::vector<const TimedPair*> pairs;
  };
  std::map<std::string, Record> records;
  for (const TimedPair& pair : pairs) {
    for (const std::string& host : pair.hosts) {
      Record& record = records[host];
      record.slow += pair.is_slow ? 1 : 0;
      record.all += 1;
      record.pairs.push_back(&pair);
    }
  }
  std::set<std::string> blamed;
  const double most = most_share * static_cast<double>(records.size());
  while (static_cast<double>(blamed.size()) <= most) {
    const auto worst = std::ranges::max_element(records, {}, [](const auto& each) {
      return each.second.slow < 2 ? 0 : each.second.slow / each.second.all;
    });
    if (worst->second.slow < std::max(2.0, worst->second.all / 2)) return blamed;
    // A pair with a node that is already blamed says nothing of its other end.
    for (const TimedPair* const pair : worst->second.pairs) {
      for (const std::string& host : pair->hosts) {
        if (pair->ends_in(blamed) > 0) continue;
        records[host].slow -= pair->is_slow ? 1 : 0;
        records[host].all -= 1;
      }
    }
    blamed.insert(worst->first);
  }
  return {};
}

Fault fault_of_nodes(const std::set<std::string>& blamed, const std::vector<TimedPair>& pairs,
                     double usual_per_byte_us) {
  std::vector<double> outward_us;
  int quick_inside = 0;
  for (const TimedPair& pair : pairs) {
    if (pair.ends_in(blamed) == 1 && pair.is_slow) outward_us.push_back(pair.per_byte_us);
    if (pair.ends_in(blamed) == 2) quick_inside += pair.is_slow ? -1 : 1;
  }
  const bool is_rack = quick_inside > 0;
  const bool is_one = blamed.size() == 1;
  Fault fault{.factor = median(outward_us) / usual_per_byte_us,
              .kind = is_rack ? Cause::slow_uplink : Cause::slow_link,
              .hosts = {blamed.begin(), blamed.end()}};
  const std::string names = list_of_hosts(fault.hosts);
  fault.what = "messages to and from " + names;
  fault.evidence =
      fmt::format("They go at {:.3g} GB/s, and those of the other nodes at {:.3g} GB/s{}",
                  1e-3 / median(outward_us), 1e-3 / usual_per_byte_us,
                  is_rack ? "; among themselves these nodes are not slow" : "");
  fault.cause = is_rack ? "a slow uplink of the switch that serves " + names
                        : fmt::format("the link{} of {}", is_one ? "" : "s", names);
  fault.remedy = is_rack ? "check the rate and the error counters of that switch's uplinks"
                         : fmt::format(
                               "check the rate and the error counters of {} port, and the "
                               "width of its PCIe link; until then, leave {} out of jobs",
                               is_one ? "its" : "each one's", is_one ? "it" : "them");
  return fault;
}

/// False if it finds no fault.
bool judge_pairs(std::vector<TimedPair>& pairs, bool are_together,
                 const std::vector<Measurement>& rows, Diagnosis& result) {
  if (pairs.empty()) return false;
  std::vector<double> all_us;
  all_us.reserve(pairs.size());
  for (const TimedPair& pair : pairs) all_us.push_back(pair.per_byte_us);
  // Where every uplink is narrow, most pairs are slow, and a fault shows only against those.
  for (const double fraction : {0.2, 0.5}) {
    const double usual_us = quantile(all_us, fraction);
    for (TimedPair& pair : pairs) {
      pair.is_slow = pair.per_byte_us > slow_pair_factor * usual_us;
      result.verdicts[pair.row].expected_us = usual_us * static_cast<double>(rows[pair.row].bytes);
    }
    // Pairs that send together slow each other on a sound but narrow uplink too. So they blame only
    // a lesser part of the nodes, and only if all the rest are quick.
    const std::set<std::string> blamed = nodes_at_fault(pairs, are_together ? 0.4 : 0.5);
    const auto slow_with = [&](int ends) {
      return std::ranges::count_if(pairs, [&](const TimedPair& pair) {
        return pair.is_slow && pair.ends_in(blamed) == ends;
      });
    };
    constexpr int blamed_for_each_other = 10;
    if (slow_with(1) == 0 ||
        (are_together &&
         (blamed.size() < 2 || blamed_for_each_other * slow_with(0) > slow_with(1))))
      continue;
    Fault fault = fault_of_nodes(blamed, pairs, usual_us);
    for (const TimedPair& pair : pairs) {
      if (!pair.is_slow || pair.ends_in(blamed) == 0) continue;
      result.verdicts[pair.row].speed = Speed::slow;
      result.verdicts[pair.row].fault = result.faults.size();
      fault.worst_row = pair.row;
      fault.first_bytes = fault.last_bytes = rows[pair.row].bytes;
    }
    result.faults.push_back(std::move(fault));
    return true;
  }
  return false;
}

}  // namespace

void judge_survey(const std::vector<Measurement>& rows, Diagnosis& result) {
  std::vector<TimedPair> alone;
  std::vector<TimedPair> together;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Measurement& row = rows[index];
    if (!row.is(Probe::survey) || row.bytes == 0) continue;
    if (const std::vector<std::string> hosts = split(row.hosts, ','); hosts.size() == 2)
      (row.groups > 1 ? together : alone)
          .push_back({index, {hosts[0], hosts[1]}, row.time_us / static_cast<double>(row.bytes)});
  }
  if (!judge_pairs(alone, false, rows, result)) judge_pairs(together, true, rows, result);
}

}  // namespace collcast::diagnosis
