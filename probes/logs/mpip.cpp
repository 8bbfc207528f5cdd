#include <cmath>

#include "models/files/text_file.hpp"
#include "probes/logs/import.hpp"
#include "probes/logs/log.hpp"
#include "probes/logs/profile_readers.hpp"

namespace collcast {
namespace {

/// A call site has a row for each rank above mpiP's print threshold, and one marked `*` for all.
class MpipReader {
 public:
  MpipReader(std::string_view text, const std::string& source)
      : log_(text, source, no_options_), profile_{source} {}

  Profile read() {
    std::string section;
    for (std::size_t line = 0; line < log_.lines.size(); ++line) {
      const std::vector<std::string_view> words = words_of(log_.lines[line]);
      if (log_.lines[line].starts_with("@---")) {
        section = name_key(log_.lines[line]);
      } else if (log_.lines[line].starts_with("@ MPI Task Assignment")) {
        ++ranks_on_[words.back()];
      } else if (section.starts_with("mpitime") && words.size() == 4 && to_number(words[0])) {
        run_times_s_.push_back(amount(words[1], line));
      } else if (section.starts_with("callsite") && words.size() >= 8 && to_number(words[1]) &&
                 (words[2] == "*" || to_number(words[2]))) {
        read_site(section, words, line);
      }
    }
    if (section != "endofreport")
      throw InputError(log_.place(log_.lines.size() - 1),
                       "the mpiP report is cut short, so its totals would be wrong");
    if (run_times_s_.empty() || sites_.empty())
      throw InputError({profile_.source},
                       "the mpiP report has no times of collectives by rank; run mpiP without -c");
    summarise();
    return std::move(profile_);
  }

 private:
  struct Sums {
    double calls = 0;
    double time_s = 0;
    std::optional<Bytes> bytes;
  };
  /// By rank, or `*`.
  using Site = std::map<std::string_view, Sums>;

  [[nodiscard]] double amount(std::string_view word, std::size_t line) const {
    const double value = log_.number(word, line);
    if (!(value >= 0 && value < 1e15))
      throw InputError(log_.place(line), "a count or time is negative or not a number");
    return value;
  }

  /// Name, site, rank, count, max, mean, min, and two more.
  void read_site(const std::string& section, const std::vector<std::string_view>& words,
                 std::size_t line) {
    Sums& site = sites_[{words[0], words[1]}][words[2]];
    if (section.starts_with("callsitetime")) {
      site.calls = amount(words[3], line);
      site.time_s = site.calls * amount(words[5], line) / 1e3;
    } else if (section.starts_with("callsitemessage")) {
      site.bytes = std::min<Bytes>(max_bytes, std::llround(amount(words[5], line)));
    }
  }

  /// The single ranks' rows where they are all there, since their sizes may differ; else the sum.
  static std::vector<Sums> parts_of(const Site& site) {
    std::vector<Sums> ranks;
    double calls = 0;
    for (const auto& [rank, sums] : site) {
      if (rank == "*") continue;
      ranks.push_back(sums);
      calls += sums.calls;
    }
    const auto all = site.find("*");
    return all != site.end() && all->second.calls > calls ? std::vector{all->second} : ranks;
  }

  void summarise() {
    const auto ranks = static_cast<Rank>(run_times_s_.size());
    Rank per_node = 1;
    for (const auto& host : ranks_on_) per_node = std::max(per_node, host.second);
    std::map<std::pair<Collective, Bytes>, Sums> priced;
    std::map<std::string, Sums> unpriced;
    for (const auto& [place, site] : sites_) {
      const std::optional<Collective> collective = find_named<Collective>(place.first);
      // mpiP gives no row of sizes for an empty call, nor for any Reduce_scatter.
      const bool has_size =
          collective == Collective::barrier ||
          std::ranges::any_of(site, [](const auto& row) { return row.second.bytes.has_value(); });
      for (const Sums& part : parts_of(site)) {
        Sums& total = collective && has_size ? priced[{*collective, part.bytes.value_or(0)}]
                                             : unpriced["MPI_" + std::string(place.first)];
        total.calls += part.calls / ranks;
        total.time_s += part.time_s / ranks;
      }
      if (collective && !has_size)
        add_once(profile_.warnings, "mpiP recorded no size for calls of " + name_of(*collective) +
                                        ", so they are not priced");
    }
    for (const auto& [call, total] : priced)
      profile_.entries.push_back(
          {call.first, call.second, ranks, per_node, total.calls, total.time_s});
    for (const auto& [name, total] : unpriced)
      profile_.unmodelled.push_back({name, total.calls, total.time_s});
    profile_.total_s = std::ranges::max(run_times_s_);
    profile_.assumed.emplace_back(
        "mpiP does not record communicators, so every collective is taken to span all ranks, at "
        "its call site's mean size");
  }

  ImportOptions no_options_;
  Log log_;
  Profile profile_;
  std::map<std::string_view, Rank> ranks_on_;
  std::vector<double> run_times_s_;
  std::map<std::pair<std::string_view, std::string_view>, Site> sites_;
};

}  // namespace

Profile read_mpip(std::string_view text, const std::string& source) {
  return MpipReader(text, source).read();
}

}  // namespace collcast
