#include "cli/output/forecast_text.hpp"

#include <fmt/format.h>

#include "cli/output/gpu_bandwidth.hpp"
#include "cli/output/text_table.hpp"
#include "models/files/text_file.hpp"

namespace collcast::cli {
namespace {

using TextCells = std::vector<std::string>;

void extend(TextCells& cells, const TextCells& more) {
  cells.insert(cells.end(), more.begin(), more.end());
}

TextCells time_cells(const Forecast& forecast) {
  return {format_time(forecast.time_us), format_time(forecast.low_us),
          format_time(forecast.high_us)};
}

TextCells ratio_cells(const std::optional<Ratio>& ratio) {
  if (!ratio) return {"-", "-", "-"};
  return {fmt::format("{:#.3g}×", ratio->value), fmt::format("{:#.3g}", ratio->low()),
          fmt::format("{:#.3g}", ratio->high())};
}

std::string basis_in_words(const Forecast& forecast) {
  if (forecast.basis == Basis::beyond && forecast.doublings_beyond == 0)
    return "timings before the change";
  if (forecast.basis == Basis::beyond)
    return fmt::format("timings, carried {:.3g}× further", std::exp2(forecast.doublings_beyond));
  if (forecast.basis == Basis::physics) return "the model";
  return forecast.basis == Basis::measured ? "its timing" : "timings around it";
}

std::string remark_on(const Forecast& forecast, const Library& library) {
  std::vector<std::string> remarks;
  if (forecast.effective_algorithm != forecast.algorithm &&
      forecast.effective_algorithm != forecast.algorithm.substr(0, forecast.algorithm.find(':')))
    remarks.push_back("runs " + forecast.effective_algorithm);
  if (!forecast.note.empty()) remarks.push_back(forecast.note);
  if (forecast.timings_alone && forecast.note.empty())
    remarks.emplace_back("known by its timings alone");
  if (!forecast.in_library) remarks.push_back("not in " + library.text());
  return join(remarks, "; ");
}

std::string describe_point(const Sweep& result, std::size_t index, const Request& request,
                           const std::optional<Rival>& rival, bool explains) {
  const SweepPoint& point = result.points[index];
  const Prediction& prediction = point.prediction;
  TextCells headings = {"<algorithm", "time", "90% from", "to"};
  extend(headings, gpu_headings(point));
  if (rival) extend(headings, {"against", "ratio", "90% from", "to"});
  if (explains) extend(headings, {"latency", "transfer", "reduction", "contention", "learned"});
  extend(headings, {"<rests on", "<"});
  TextTable table(headings);
  for (const Forecast& forecast : prediction.forecasts) {
    TextCells cells = {forecast.algorithm};
    extend(cells, time_cells(forecast));
    extend(cells, gpu_cells(request.collective, point, forecast));
    std::string remark = remark_on(forecast, prediction.library);
    if (rival) {
      const Forecast* const theirs =
          counterpart_of(forecast, rival->sweep.points[index].prediction);
      cells.push_back(theirs == nullptr ? "-" : format_time(theirs->time_us));
      extend(cells,
             ratio_cells(theirs == nullptr ? std::nullopt : rival->ratio(forecast, *theirs)));
      if (theirs != nullptr && theirs->algorithm != forecast.algorithm)
        remark += (remark.empty() ? "against " : "; against ") + theirs->algorithm;
    }
    const Breakdown& parts = forecast.breakdown;
    for (const double part_us : {parts.latency_us, parts.transfer_us, parts.reduction_us,
                                 parts.contention_us, parts.correction_us}) {
      if (explains) cells.push_back(format_time(part_us));
    }
    extend(cells, {basis_in_words(forecast), remark});
    table.add(cells);
  }
  return fmt::format("{} of {} on {} ranks, {} per node, by the {} model\n",
                     name_of(request.collective), format_bytes(point.bytes), point.ranks,
                     std::min(request.ppn, point.ranks), name_of(prediction.model)) +
         table.text() + whole_size_line(request.collective, point);
}

std::string describe_best_ratio(const Prediction& ours, const Rival& rival) {
  const Prediction& theirs = rival.sweep.points[0].prediction;
  if (ours.forecasts.empty() || theirs.forecasts.empty()) return "";
  const std::optional<Ratio> ratio = rival.ratio(ours.forecasts[0], theirs.forecasts[0]);
  if (!ratio) return "";
  const TextCells cells = ratio_cells(ratio);
  return printable(fmt::format(
             "Fastest against fastest: {} takes {} the time of {} with {} (90% from {} to {}){}.",
             ours.forecasts[0].algorithm, cells[0], theirs.forecasts[0].algorithm, rival.name,
             cells[1], cells[2],
             ratio->low() < 0.999 && ratio->high() > 1.001 ? "; either could be the faster" : "")) +
         "\n";
}

std::string describe_sweep(const Sweep& result, const Request& request,
                           const std::optional<Rival>& rival) {
  TextCells headings = {"ranks", "size", "<fastest", "time", "90% from", "to"};
  const SweepPoint& last = result.points.back();
  const std::size_t gpu_columns = gpu_headings(last).size();
  extend(headings, gpu_headings(last));
  extend(headings, rival ? TextCells{"<against", "time", "ratio", "90% from", "to"}
                         : TextCells{"<default runs", "time"});
  headings.emplace_back("<rests on");
  TextTable table(headings);
  for (std::size_t index = 0; index < result.points.size(); ++index) {
    const SweepPoint& point = result.points[index];
    const std::vector<Forecast>& forecasts = point.prediction.forecasts;
    if (forecasts.empty()) continue;
    TextCells cells = {std::to_string(point.ranks), format_bytes(point.bytes),
                       forecasts[0].algorithm};
    extend(cells, time_cells(forecasts[0]));
    TextCells rates = gpu_cells(request.collective, point, forecasts[0]);
    rates.resize(gpu_columns);
    extend(cells, rates);
    const std::vector<Forecast>& others =
        rival ? rival->sweep.points[index].prediction.forecasts : forecasts;
    const auto other =
        rival ? others.begin() : std::ranges::find(others, default_algorithm, &Forecast::algorithm);
    const bool has_other = other != others.end();
    extend(cells, has_other ? TextCells{rival ? other->algorithm : other->effective_algorithm,
                                        format_time(other->time_us)}
                            : TextCells{"-", "-"});
    if (rival)
      extend(cells, ratio_cells(has_other ? rival->ratio(forecasts[0], *other) : std::nullopt));
    cells.push_back(basis_in_words(forecasts[0]));
    table.add(cells);
  }
  std::string text =
      fmt::format("{} with {} per node, by the {} model{}\n", name_of(request.collective),
                  request.ppn, name_of(result.points[0].prediction.model),
                  rival ? ", against " + printable(rival->name) : "") +
      table.text() + whole_size_line(request.collective, last);
  for (const Crossover& each : result.crossovers) {
    text += fmt::format("On {} ranks the winner changes from {} to {} at {}.\n", each.ranks,
                        printable(each.from), printable(each.to), format_bytes(each.bytes));
  }
  for (const RankCrossover& each : rank_crossovers(result)) {
    text += fmt::format("At {} the winner changes from {} to {} between {} and {} ranks.\n",
                        format_bytes(each.bytes), printable(each.from), printable(each.to),
                        each.after_ranks, each.ranks);
  }
  return text;
}

}  // namespace

std::string describe_forecasts(const Sweep& result, const Request& request,
                               const std::optional<Rival>& rival, bool explains) {
  if (result.points.size() == 1)
    return describe_point(result, 0, request, rival, explains) +
           (rival ? describe_best_ratio(result.points[0].prediction, *rival) : "");
  std::string text;
  for (std::size_t index = 0; explains && index < result.points.size(); ++index)
    text += describe_point(result, index, request, rival, true) + "\n";
  return text + describe_sweep(result, request, rival);
}

}  // namespace collcast::cli
