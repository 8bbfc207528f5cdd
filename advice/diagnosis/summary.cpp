#include "advice/diagnosis/summary.hpp"

#include <fmt/format.h>

#include "advice/diagnosis/checks.hpp"
#include "advice/diagnosis/forecasts.hpp"
#include "advice/diagnosis/limits.hpp"
#include "advice/diagnosis/stated.hpp"

namespace collcast::diagnosis {
namespace {

std::string opening_line(const Diagnosis& result, const Scene& scene) {
  const DiagnosisOptions& options = scene.options;
  const auto count = [&](Speed speed) {
    return std::ranges::count(result.verdicts, speed, &Verdict::speed);
  };
  const std::size_t rows = result.verdicts.size();
  const std::string judge =
      options.against != nullptr ? "against the other run"
      : options.machine != nullptr &&
              std::ranges::any_of(
                  scene.all,
                  [](const Series& each) { return each.samples.back().reference_us.has_value(); })
          ? "against the forecast for " +
                (options.machine->name.empty() ? "the machine" : options.machine->name)
          : "by the log alone";
  const std::string fast = count(Speed::fast) == 0
                               ? ""
                               : fmt::format(", and {} faster than expected", count(Speed::fast));
  if (count(Speed::slow) == 0)
    return fmt::format("{}o row of {} is slow{}, judged {}.",
                       result.faults.empty() ? "N" : "The log states a fault, though n", rows, fast,
                       judge);
  return fmt::format("{} of {} rows {} slow{}, judged {}.", count(Speed::slow), rows,
                     count(Speed::slow) == 1 ? "is" : "are", fast, judge);
}

/// What is within bounds only if the network is Ethernet.
std::optional<std::string> remark_on_latency(const Series& series) {
  const Measurement& row = series.row();
  const Sample& best = *std::ranges::min_element(series.samples, {}, &Sample::time_us);
  const bool is_in_few_steps = row.is(Collective::pingpong) ||
                               (row.collective() && !series.is_forced &&
                                !is_sized_per_block(row.collective().value_or(Collective{})));
  if (!is_in_few_steps || row.gpu_buffers || best.objection || best.reference_us ||
      row.bytes > short_message_bytes)
    return std::nullopt;
  constexpr double steps_of_large_job = 12;
  const double steps = row.collective() && !row.ranks ? steps_of_large_job : fewest_steps(row);
  if (best.time_us < least_tcp_latency_us * steps) return std::nullopt;
  return fmt::format(
      "The shortest {} takes {}. That is usual over TCP, and slow for InfiniBand or its like; if "
      "the cluster has such a fabric, name it with --machine.",
      kind_name(row.kind), in_us(best.time_us));
}

std::optional<std::string> remark_on_fallback(const Series& series) {
  const std::optional<std::string> other =
      series.is_forced && !series.is_in_sweep && !series.samples[0].objection
          ? fallback_of(series.row())
          : std::nullopt;
  if (!other) return std::nullopt;
  return fmt::format("At {}, {} falls back to {}, so that is what was timed.",
                     format_bytes(series.row().bytes), series.row().algorithm, *other);
}

/// The log has nothing to show it, but how two algorithms compare depends little on the machine.
std::optional<std::string> remark_on_forcing(const Series& series, const Machine& typical) {
  for (const Sample* const sample : {&series.samples.front(), &series.samples.back()}) {
    const Measurement& row = sample->row();
    if (sample->objection || sample->reference_us || !row.ranks) continue;
    try {
      const double factor = outlook_of(typical, row, row.algorithm).time_us /
                            outlook_of(typical, row, default_algorithm).time_us;
      if (factor > notable_factor) {
        return fmt::format(
            "The job forces {}, which at {} would take {:.1f}× the default's time on a typical "
            "cluster; run without it, and give that log to --against.",
            row.algorithm, format_bytes(row.bytes), factor);
      }
    } catch (const Error&) {
      break;  // A vendor's own algorithm has no forecast.
    }
  }
  return std::nullopt;
}

std::optional<std::string> remark_on_nics(const Series& series) {
  const Measurement& row = series.row();
  if (!row.gpu_buffers || series.samples.back().reference_us || is_within_node(row) == true)
    return std::nullopt;
  if (row.transport == "tcp")
    return "The GPUs' data crosses the network over TCP, not RDMA; --machine shows what that "
           "costs.";
  // Nodes are built with a NIC for each GPU or for each two.
  if (!row.nics || 2 * *row.nics >= row.ranks_per_node.value_or(0)) return std::nullopt;
  return fmt::format(
      "A node's {} GPUs use only {} NIC{}; if it has more, --machine with --nics shows what that "
      "costs.",
      row.ranks_per_node.value_or(0), *row.nics, row.nics == 1 ? "" : "s");
}

/// The best rate of the first table that has long messages, unless a fault has given it.
std::optional<std::string> remark_on_rate(const Diagnosis& result, const Scene& scene) {
  for (const Series& series : scene.all) {
    const Sample& last = series.samples.back();
    const Measurement& row = last.row();
    if (!is_long(row) || last.objection || row.is_one_of_copies) continue;
    const Verdict& verdict = result.verdicts[static_cast<std::size_t>(&row - scene.rows.data())];
    const std::optional<Limit> limit =
        verdict.share_of_limit ? limit_of(*scene.options.machine, row) : std::nullopt;
    if (limit) {
      const bool is_above = limit->share() > 1.02 && row.is(Collective::allreduce);
      return fmt::format("{} of {}.{}", row.collective() ? row.call_name() : "A message",
                         describe_limit(row, *limit),
                         is_above ? " Over 100% is normal: Tree, NVLS and SHARP send less than the "
                                    "ring that bus bandwidth assumes."
                                  : "");
    }
    if (verdict.busbw_gbytes && scene.options.machine == nullptr &&
        scene.options.against == nullptr && result.faults.empty())
      return fmt::format(
          "The bus bandwidth reaches {:.1f} GB/s. To judge that against the hardware, give "
          "--machine, with --nics and --nic-gbytes.",
          *verdict.busbw_gbytes);
  }
  return std::nullopt;
}

}  // namespace

std::string describe_untimed(const Measurement& job, const Diagnosis& result) {
  if (!result.faults.empty()) return "The log has no timings, but it states a fault.";
  return fmt::format(
      "The log has no timings, and states no fault of {}{}. To judge the speed, add the output of "
      "all_reduce_perf.",
      describe_job(job), job.transport.empty() ? "" : " over " + job.transport);
}

std::string describe_stretch(const Stretch& stretch) {
  const Measurement& row = stretch.series->row();
  std::string text = (row.nonblocking ? "non-blocking " : "") +
                     (row.is(Probe::gap) ? "a stream of messages" : row.call_name());
  if (stretch.series->is_forced) text += " (" + row.algorithm + ")";
  if (!row.collective() && !row.level.empty()) text += " (" + row.level + ")";
  if (row.ranks) text += fmt::format(" on {} ranks", *row.ranks);
  if (!stretch.series->suspects.empty()) text += " (" + list_of_hosts(split(row.hosts, ',')) + ")";
  if (row.is(Collective::barrier)) return text;
  text += ", " + format_bytes(stretch.samples.front().bytes);
  return stretch.samples.size() == 1 ? text
                                     : text + " to " + format_bytes(stretch.samples.back().bytes);
}

std::vector<std::string> summarise(const Diagnosis& result, const Scene& scene) {
  constexpr std::size_t most_faults = 3;
  std::vector<std::string> lines = {opening_line(result, scene)};
  if (const auto wrong = std::ranges::find_if(scene.rows, &Measurement::wrong_results);
      wrong != scene.rows.end()) {
    lines.push_back(
        fmt::format("But {} gave wrong results, first at {}. That matters more than any time.",
                    kind_name(wrong->kind), format_bytes(wrong->bytes)));
  }
  for (std::size_t index = 0; index < std::min(most_faults, result.faults.size()); ++index) {
    const Fault& fault = result.faults[index];
    lines.push_back(fault.factor == 1
                        ? fmt::format("{}: {}.", fault.what, fault.evidence)
                        : fmt::format("{}: {}{:.{}f}× the time to expect. {}.", fault.what,
                                      fault.first_bytes == fault.last_bytes ? "" : "up to ",
                                      fault.factor, fault.factor < 10 ? 1 : 0, fault.evidence));
    if (index > 0 && fault.cause == result.faults[index - 1].cause &&
        fault.remedy == result.faults[index - 1].remedy) {
      lines.emplace_back("  The same cause and remedy.");
      continue;
    }
    lines.push_back(fmt::format(
        "  {}: {}.", fault.kind == Cause::unknown ? "Cause" : "Likely cause", fault.cause));
    lines.push_back("  Try: " + fault.remedy);
  }
  if (result.faults.size() > most_faults)
    lines.push_back(fmt::format("Lesser faults: {}.", result.faults.size() - most_faults));
  if (const auto remark = remark_on_rate(result, scene)) lines.push_back(*remark);
  for (const auto remark_on : {remark_on_latency, remark_on_fallback, remark_on_nics}) {
    for (const Series& series : scene.all) {
      const std::optional<std::string> remark = remark_on(series);
      if (!remark) continue;
      lines.push_back(*remark);
      break;
    }
  }
  const auto forced = std::ranges::find_if(
      scene.all, [](const Series& series) { return series.is_forced && !series.is_in_sweep; });
  if (forced != scene.all.end() && scene.options.typical != nullptr && result.faults.empty()) {
    if (const auto remark = remark_on_forcing(*forced, *scene.options.typical))
      lines.push_back(*remark);
  }
  const auto is_unjudged = [](const Verdict& verdict) { return !verdict.expected_us; };
  if (!result.verdicts.empty() && std::ranges::all_of(result.verdicts, is_unjudged))
    lines.emplace_back(
        "There is little here to compare: time more sizes, or give --machine or --against.");
  return lines;
}

}  // namespace collcast::diagnosis
