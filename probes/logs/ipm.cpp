// IPM's banner. It has each function's time summed over the ranks, and no sizes.
#include "models/files/text_file.hpp"
#include "probes/logs/log.hpp"
#include "probes/logs/profile_readers.hpp"

namespace collcast {

Profile read_ipm(std::string_view text, const std::string& source) {
  const ImportOptions no_options;
  const Log log(text, source, no_options);
  Profile profile{source};
  Profile::Job job;
  for (std::size_t line = 0; line < log.lines.size(); ++line) {
    const std::vector<std::string_view> words = words_of(log.lines[line], " \t#:");
    const auto amount = [&](std::size_t index) {
      const double value = log.number(words[index], line);
      if (!(value >= 0 && value < 1e15))
        throw InputError(log.place(line), "a count or time is negative or not a number");
      return value;
    };
    const auto count = [&](std::size_t index) {
      return static_cast<Rank>(std::clamp<double>(amount(index), 1, max_ranks));
    };
    if (words.size() > 3 && words[0] == "mpi_tasks") {
      if (job.ranks > 0) throw InputError(log.place(line), "a second run begins; give only one");
      job = {count(1), static_cast<Rank>(ceil_div(count(1), count(3)))};
    } else if (words.size() > 2 && words[words.size() - 2] == "wallclock" && !profile.total_s) {
      profile.total_s = amount(words.size() - 1);
    } else if (words.size() > 2 && words[0] == "region" && words[1] != "*") {
      // A region repeats calls that the whole run has counted.
      break;
    } else if (words.size() > 3 && words[0].starts_with("MPI_") && job.ranks > 0) {
      profile.unmodelled.push_back(
          {std::string(words[0]), amount(2) / job.ranks, amount(1) / job.ranks});
    }
  }
  if (profile.unmodelled.empty() || profile.total_s.value_or(0) <= 0)
    throw InputError({source}, "this IPM report lists no calls; run with IPM_REPORT=full");
  profile.job = job;
  profile.warnings.emplace_back("IPM's report has no message sizes, so no call can be priced");
  return profile;
}

}  // namespace collcast
