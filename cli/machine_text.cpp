#include "cli/machine_text.hpp"

#include <fmt/core.h>

#include "cli/text_table.hpp"
#include "models/cost.hpp"

namespace collcast::cli {
namespace {

std::string figure(double value) { return fmt::format("{:.4g}", value); }

std::string classic_table(const Level& level) {
  std::vector<Bytes> starts;
  for (const Segment& segment : level.alpha_beta.segments) starts.push_back(segment.from_bytes);
  for (const LogGpSegment& segment : level.loggp) starts.push_back(segment.from_bytes);
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  TextTable table({"from", "α µs", "β ns/B", "|", "L µs", "o µs", "g µs", "G ns/B", "O ns/B"});
  for (const Bytes start : starts) {
    std::vector<std::string> cells = {format_bytes(start), "-", "-", "|"};
    if (!level.alpha_beta.empty()) {
      const Segment& line = segment_for(level.alpha_beta.segments, start);
      cells = {format_bytes(start), figure(line.fixed_us), figure(line.per_byte_us * 1e3), "|"};
    }
    if (!level.loggp.empty()) {
      const LogGpSegment& loggp = segment_for(level.loggp, start);
      cells.insert(cells.end(),
                   {figure(loggp.latency_us), figure(loggp.overhead_us), figure(loggp.gap_us),
                    figure(loggp.gap_per_byte_us * 1e3), figure(loggp.overhead_per_byte_us * 1e3)});
    }
    table.add(cells);
  }
  return starts.empty() ? "" : "α+nβ | LogGP\n" + table.text();
}

std::string sendrecv_table(const Machine& machine, std::size_t level) {
  if (!machine.levels[level].sendrecv) return "";
  TextTable table(
      {"size", "one way", "both ways", "late swap", "sender held", "receiver held", "gap"});
  for (const Bytes bytes : {Bytes{8}, kibibyte, 64 * kibibyte, mebibyte}) {
    const MessageCost cost = message_cost(machine, Model::sendrecv, level, bytes);
    table.add({format_bytes(bytes), format_time(cost.one_way_us), format_time(cost.two_way_us),
               format_time(cost.swap_us), format_time(cost.send_us), format_time(cost.receive_us),
               format_time(cost.send_gap_us)});
  }
  return "Send/Recv\n" + table.text();
}

std::string rate_of(const Curve& curve) {
  return curve.at(mebibyte) == 0 ? "free"
                                 : fmt::format("{:.3g} GB/s", mebibyte / curve.at(mebibyte) / 1e3);
}

}  // namespace

std::string describe_machine(const Machine& machine) {
  std::string text;
  for (std::size_t index = 0; index < machine.levels.size(); ++index) {
    const Level& level = machine.levels[index];
    if (machine.trust.measured && machine.trust.is_assumed(level.name + ".one_way")) {
      text += fmt::format("{}: not measured\n\n", level.name);
      continue;
    }
    text += fmt::format("{}: {}\n", level.name,
                        level.eager_limit_bytes
                            ? "eager up to " + format_bytes(*level.eager_limit_bytes)
                            : "no rendezvous threshold");
    text += classic_table(level) + sendrecv_table(machine, index) + "\n";
  }
  const ReductionCost* const reduction = machine.node.reduction_for(Datatype::float64, Op::sum);
  text += "For one message, LogGP is the line α = L + 2o - G, β = G.\n";
  text += fmt::format("At 1 MiB: reduction {}, copy {}, shared node link {}, shared memory {}.\n",
                      rate_of(reduction == nullptr ? Curve{} : reduction->time),
                      rate_of(machine.node.copy), rate_of(machine.node.link),
                      rate_of(machine.node.memory));
  if (machine.in_network) text += fmt::format("Reducing switches: {}.\n", machine.in_network->name);
  return text;
}

}  // namespace collcast::cli
