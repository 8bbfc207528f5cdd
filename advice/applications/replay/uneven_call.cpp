#include "advice/applications/replay/uneven_call.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "advice/applications/replay/trace_source.hpp"
#include "collectives/timing/run/run_simulation.hpp"
#include "models/files/csv.hpp"
#include "models/priors.hpp"
#include "models/statistics.hpp"

namespace collcast {
namespace {

/// Every message is simulated, and all may be in flight at once.
constexpr std::int64_t most_uneven_messages = std::int64_t{1} << 21;

Trace trace_of_call(Uneven collective, Rank ranks, const std::vector<Count>& counts) {
  const auto call = static_cast<TracedCall>(static_cast<int>(TracedCall::alltoallv) +
                                            static_cast<int>(collective));
  std::vector<TraceEvent> events(static_cast<std::size_t>(ranks), {.call = call});
  const auto add = [](std::vector<std::int64_t>& list, Rank peer, Bytes bytes) {
    list.insert(list.end(), {peer, bytes});
  };
  for (const auto& [from, to, bytes] : counts) {
    if (collective == Uneven::allgatherv) {
      for (TraceEvent& event : events) add(event.second_list, from, bytes);
    } else {
      add(events[from].first_list, to, bytes);
      add(events[to].second_list, from, bytes);
    }
  }
  Trace trace;
  for (const TraceEvent& event : events) {
    std::string content;
    append_event(content, event);
    append_event(content, {.call = TracedCall::finalize});
    append_block(trace.ranks.emplace_back().blocks, content);
  }
  return trace;
}

/// The machine's doubt about the like call of even sizes, and that of an untimed algorithm.
double deviation_near(const Forecaster& forecaster, const Problem& even) {
  const std::optional<Forecast> forecast = forecaster.forecast(even, {});
  const double doubt = forecast && forecast->low_us > 0
                           ? std::log(forecast->high_us / forecast->low_us) / (2 * z_90)
                           : 0;
  return std::hypot(doubt, prior::untimed_algorithm);
}

}  // namespace

std::vector<Count> read_count_table(std::string_view text, const std::string& source,
                                    Uneven collective, Rank root) {
  const CsvTable table(text, source,
                       {{"from", "source", "src", "sender", "rank"},
                        {"to", "destination", "dest", "dst", "receiver"},
                        {"bytes", "size"}},
                       [](const CsvTable& found) { return found.has("bytes"); });
  const bool has_pairs = table.has("from") && table.has("to");
  if (!table.found())
    throw InputError({source}, "it needs a header of from,to,bytes or of from,bytes");
  if (collective == Uneven::alltoallv && !has_pairs)
    throw InputError(table.header_line(), "an Alltoallv needs the columns from, to and bytes");
  if (collective == Uneven::allgatherv && has_pairs)
    throw InputError(table.header_line(),
                     "in an Allgatherv a rank sends the same to all, so give only from and bytes");
  std::vector<Count> counts;
  std::set<std::pair<Rank, Rank>> seen;
  table.for_each_row([&](const CsvTable::Row& row) {
    const auto rank_in = [&](const char* column) {
      return static_cast<Rank>(row.integer(column, 0, max_ranks - 1));
    };
    const Rank first = rank_in(table.has("from") ? "from" : "to");
    const Count count = has_pairs                        ? Count{first, rank_in("to")}
                        : collective == Uneven::scatterv ? Count{root, first}
                        : collective == Uneven::gatherv  ? Count{first, root}
                                                         : Count{first, first};
    if ((collective == Uneven::gatherv && count.to != root) ||
        (collective == Uneven::scatterv && count.from != root))
      throw InputError(row.where, fmt::format("this pair does not have the root, rank {}; name "
                                              "another with --root",
                                              root));
    if (!seen.emplace(count.from, count.to).second)
      throw InputError(row.where, "an earlier row is for the same ranks");
    if (std::ssize(seen) > most_uneven_messages)
      throw InputError(row.where, fmt::format("the limit is {} rows", most_uneven_messages));
    counts.push_back({count.from, count.to, row.bytes("bytes")});
  });
  if (counts.empty()) throw InputError(table.header_line(), "no rows follow this header");
  std::ranges::sort(counts, {}, [](const Count& each) { return std::pair(each.from, each.to); });
  return counts;
}

std::vector<UnevenForecast> forecast_uneven(const Machine& machine, const Request& job,
                                            Uneven collective, const std::vector<Count>& counts) {
  if (collective == Uneven::allgatherv &&
      std::int64_t{job.ranks} * job.ranks > most_uneven_messages)
    throw Error(
        fmt::format("an Allgatherv has a limit of {:.0f} ranks; for more, forecast an "
                    "Allgather of the mean size",
                    std::floor(std::sqrt(most_uneven_messages))));
  std::vector<Count> sent = counts;
  std::erase_if(sent, [](const Count& each) { return each.bytes == 0; });
  double total_bytes = 0;
  for (const Count& each : sent) total_bytes += static_cast<double>(each.bytes);
  if (collective == Uneven::allgatherv && total_bytes > static_cast<double>(max_bytes))
    throw Error("the blocks add up to more than the limit of " + format_bytes(max_bytes));

  const Forecaster forecaster(machine, job.model);
  constexpr std::array even_ones = {Collective::alltoall, Collective::allgather, Collective::gather,
                                    Collective::scatter};
  Request even = job;
  even.collective = even_ones.at(static_cast<std::size_t>(collective));
  even.datatype = Datatype::int8;
  even.bytes = static_cast<Bytes>(total_bytes / static_cast<double>(counts.size()));
  const Problem problem = forecaster.problem_for(even);
  if (problem.gpus) throw Error("collectives of uneven sizes are forecast for MPI, and not NCCL");
  const double deviation = deviation_near(forecaster, problem);

  const Trace trace = trace_of_call(collective, job.ranks, sent);
  const TraceIndex index(trace);
  const RankPlaces places = places_in(problem.layout);
  const UnevenAlgorithm usual =
      usual_algorithm(collective, problem.library, job.ranks,
                      static_cast<Bytes>(std::min<double>(total_bytes, max_bytes)));
  std::vector<UnevenForecast> forecasts;
  for (const UnevenAlgorithm algorithm : algorithms_of(collective)) {
    const ReplayConditions conditions{.forecaster = forecaster,
                                      .places = places,
                                      .library = problem.library,
                                      .uneven = algorithm};
    TraceSource source(index, conditions);
    forecasts.push_back({algorithm, algorithm == usual,
                         simulate_run(machine, forecaster.model(), places.layout, source).path,
                         deviation});
  }
  std::ranges::stable_sort(forecasts, {},
                           [](const UnevenForecast& each) { return each.path.end_us; });
  return forecasts;
}

}  // namespace collcast
