#include "cli/output/machine_text.hpp"

#include <fmt/format.h>

#include "cli/output/gpu_text.hpp"
#include "cli/output/text_table.hpp"
#include "collectives/algorithms/gpu_catalogue.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "models/cost.hpp"

namespace collcast::cli {
namespace {

std::string figure(double value) { return fmt::format("{:.4g}", value); }

/// A piece's intercept is no latency and may be negative, so each is given by its first time.
std::string classic_table(const Level& level) {
  std::vector<Bytes> starts;
  starts.reserve(level.alpha_beta.segments.size() + level.loggp.size());
  for (const Segment& segment : level.alpha_beta.segments) starts.push_back(segment.from_bytes);
  for (const LogGpSegment& segment : level.loggp) starts.push_back(segment.from_bytes);
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  TextTable table({"from", "time there", "β ns/B", "|", "o µs", "g µs", "G ns/B", "O ns/B"});
  for (const Bytes start : starts) {
    std::vector<std::string> cells = {format_bytes(start), "-", "-", "|"};
    if (!level.alpha_beta.empty()) {
      const Segment& line = segment_for(level.alpha_beta.segments, start);
      cells = {format_bytes(start), format_time(level.alpha_beta.at(start)),
               figure(line.per_byte_us * 1e3), "|"};
    }
    if (!level.loggp.empty()) {
      const LogGpSegment& loggp = segment_for(level.loggp, start);
      cells.insert(cells.end(),
                   {figure(loggp.overhead_us), figure(loggp.gap_us),
                    figure(loggp.gap_per_byte_us * 1e3), figure(loggp.overhead_per_byte_us * 1e3)});
    }
    table.add(cells);
  }
  if (starts.empty()) return "";
  const std::string alpha =
      level.alpha_beta.empty() ? "" : fmt::format(", α = {} µs", figure(level.alpha_beta.at(0)));
  const std::string latency =
      level.loggp.empty() ? "" : fmt::format(", L = {} µs", figure(level.loggp[0].latency_us));
  return fmt::format("α+nβ{} | LogGP{}\n{}", alpha, latency, table.text());
}

/// The sizes at which one message's time jumps, or a send starts to wait for its receiver.
std::string protocol_switches(const Level& level) {
  // Smaller steps are within the scatter of a ping-pong.
  constexpr double least_jump = 1.1;
  std::map<Bytes, std::string> switches;
  const Curve& one_way = level.sendrecv ? level.sendrecv->one_way : level.alpha_beta;
  for (const Segment& piece : one_way.segments) {
    if (piece.from_bytes <= 1) continue;
    const double jump = one_way.at(piece.from_bytes) / one_way.at(piece.from_bytes - 1);
    if (jump > least_jump || jump < 1 / least_jump)
      switches[piece.from_bytes] = fmt::format(" ({:+.0f}%)", 100 * (jump - 1));
  }
  if (level.eager_limit_bytes && *level.eager_limit_bytes < max_bytes)
    switches[*level.eager_limit_bytes + 1] += " to rendezvous";
  std::vector<std::string> words;
  words.reserve(switches.size());
  for (const auto& [bytes, what] : switches) words.push_back(format_bytes(bytes) + what);
  return words.empty() ? "none" : join(words, ", ");
}

std::string headline(const Machine& machine, std::size_t level) {
  const auto one_way_us = [&](Bytes bytes) {
    return message_cost(machine, machine.best_model(), level, bytes).one_way_us;
  };
  const Bytes largest =
      machine.evidence.measured ? machine.evidence.measured->largest_bytes : 64 * mebibyte;
  double peak_bytes_per_us = 0;
  for (Bytes bytes = std::max<Bytes>(1, largest); bytes > 0; bytes /= 2)
    peak_bytes_per_us = std::max(peak_bytes_per_us, static_cast<double>(bytes) / one_way_us(bytes));
  return fmt::format("{}: start-up latency {}, peak bandwidth {:.3g} GB/s\nProtocol switches: {}\n",
                     machine.levels[level].name, format_time(one_way_us(1)),
                     peak_bytes_per_us / 1e3, protocol_switches(machine.levels[level]));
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
  if (machine.node.gpu && gpus_for(machine, under(library_of(machine))))
    return describe_gpus(machine);
  std::string text;
  for (std::size_t index = 0; index < machine.levels.size(); ++index) {
    const Level& level = machine.levels[index];
    if (machine.evidence.measured && machine.provenance.is_assumed(level.name + ".one_way")) {
      text += fmt::format("{}: not measured\n\n", level.name);
      continue;
    }
    text += headline(machine, index) + classic_table(level) + sendrecv_table(machine, index) + "\n";
  }
  const ReductionCost* const reduction = machine.node.reduction_for(Datatype::float64, Op::sum);
  text += fmt::format("At 1 MiB: reduction {}, copy {}, shared node link {}, shared memory {}.\n",
                      rate_of(reduction == nullptr ? Curve{} : reduction->time),
                      rate_of(machine.node.copy), rate_of(machine.node.link),
                      rate_of(machine.node.memory));
  if (machine.in_network) text += fmt::format("Reducing switches: {}.\n", machine.in_network->name);
  return text;
}

}  // namespace collcast::cli
