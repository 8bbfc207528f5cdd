#include "models/files/simulator_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <functional>
#include <set>

#include "models/cost.hpp"

namespace collcast {
namespace {

/// Beyond this, every curve runs on as its last line.
constexpr Bytes largest_exported_bytes = Bytes{1} << 30;

/// SimGrid sends this much with every message, and picks its factors by the sum.
constexpr Bytes simgrid_envelope_bytes = 16;

/// The sizes at which any of a level's curves changes its line.
std::set<Bytes> breaks_of(Level level) {
  std::set<Bytes> breaks;
  std::vector<Curve*> curves = level.sendrecv ? level.sendrecv->all() : std::vector<Curve*>();
  curves.push_back(&level.alpha_beta);
  for (const Curve* const curve : curves) {
    for (const Segment& segment : curve->segments) breaks.insert(segment.from_bytes);
  }
  for (const LogGpSegment& segment : level.loggp) breaks.insert(segment.from_bytes);
  if (level.eager_limit_bytes) breaks.insert(*level.eager_limit_bytes + 1);
  return breaks;
}

/// `time_us` as lines in bytes + `extra_bytes`, none of whose coefficients is negative: SimGrid
/// takes no others. A fitted line that would need one is cut into a staircase.
std::vector<Segment> as_plain_lines(const std::function<double(Bytes)>& time_us,
                                    const std::function<double(Bytes)>& whole_us,
                                    std::set<Bytes> breaks, Bytes extra_bytes) {
  constexpr double tolerance = 0.01;
  breaks.insert(largest_exported_bytes);
  std::vector<Segment> lines;
  for (Bytes first = 0; first < largest_exported_bytes;) {
    Bytes last = *breaks.upper_bound(first) - 1;
    Segment line{first};
    for (;; last = first + (last - first) / 2) {
      const auto length = static_cast<double>(std::max<Bytes>(1, first + extra_bytes));
      line.per_byte_us = std::clamp(
          (time_us(last) - time_us(first)) / static_cast<double>(std::max<Bytes>(1, last - first)),
          0.0, time_us(first) / length);
      line.fixed_us = std::max(
          0.0, time_us(first) - line.per_byte_us * static_cast<double>(first + extra_bytes));
      const auto fits = [&](Bytes bytes) {
        return std::abs(line.at(bytes + extra_bytes) - time_us(bytes)) <=
               tolerance * whole_us(bytes);
      };
      if (last == first ||
          (fits(last) && fits(first + (last - first) / 2) && fits(first + (last - first) / 16)))
        break;
    }
    lines.push_back(line);
    first = last + 1;
  }
  return lines;
}

template <typename Describe>
std::string simgrid_factors(const std::vector<Segment>& lines, Bytes extra_bytes,
                            const Describe& describe) {
  std::vector<std::string> pieces;
  std::string previous;
  for (const Segment& line : lines) {
    const std::string values = describe(line);
    // A piece applies to the sizes above its own.
    if (values != previous)
      pieces.push_back(
          fmt::format("{}:{}", pieces.empty() ? 0 : line.from_bytes + extra_bytes - 1, values));
    previous = values;
  }
  return join(pieces, ";");
}

/// The cluster's attributes for a fat tree, as one of two levels whose top never blocks.
std::string simgrid_fat_tree(const Network& network, Rank& nodes) {
  const auto up = std::max<Rank>(
      1, static_cast<Rank>(std::lround(network.radix / (network.oversubscription + 1))));
  const Rank down = network.radix - up;
  const auto leaves = static_cast<Rank>(ceil_div(nodes, down));
  nodes = leaves * down;
  return fmt::format("\n           topology=\"FAT_TREE\" topo_parameters=\"2;{},{};1,{};1,1\"",
                     down, leaves, up);
}

void note_common_losses(const Machine& machine, std::size_t level, std::vector<std::string>& lost) {
  if (machine.levels[level].sendrecv)
    lost.emplace_back("the extra cost of a message whose sender also receives");
  if (!machine.node.reductions.empty() || !machine.node.copy.empty())
    lost.emplace_back("the time to reduce and copy");
  if (machine.in_network) lost.emplace_back("the reducing switches");
  lost.emplace_back("the intervals, and what was learnt from timings of collectives");
}

}  // namespace

SimulatorFile to_simgrid(const Machine& machine, std::size_t level, Rank nodes) {
  const Model model = machine.best_model();
  const Level& costs = machine.levels[level];
  // SimGrid charges the two ends only for a message that does not wait for its receiver.
  const auto ends_of = [&](Bytes bytes) {
    MessageCost cost = message_cost(machine, model, level, bytes);
    cost.send_us = cost.rendezvous ? 0 : std::min(cost.send_us, cost.one_way_us);
    cost.receive_us =
        cost.rendezvous ? 0 : std::min(cost.receive_us, cost.one_way_us - cost.send_us);
    return cost;
  };
  const auto whole_us = [&](Bytes bytes) { return ends_of(bytes).one_way_us; };
  const auto wire_us = [&](Bytes bytes) {
    const MessageCost cost = ends_of(bytes);
    return std::max(0.0, cost.one_way_us - cost.send_us - cost.receive_us);
  };
  const std::set<Bytes> breaks = breaks_of(costs);
  const auto overheads = [&](double MessageCost::*end) {
    return simgrid_factors(
        as_plain_lines([&](Bytes bytes) { return ends_of(bytes).*end; }, whole_us, breaks, 0), 0,
        [](const Segment& line) {
          return fmt::format("{:.5g}:{:.5g}", line.fixed_us * 1e-6, line.per_byte_us * 1e-6);
        });
  };
  const std::vector<Segment> wire =
      as_plain_lines(wire_us, whole_us, breaks, simgrid_envelope_bytes);
  // The factors divide by these, so a part that is free gets a picosecond, or a petabyte a second.
  constexpr double least_latency_us = 1e-6;
  constexpr double least_byte_us = 1e-9;
  const double latency_us = std::max(least_latency_us, wire.front().fixed_us);
  const double byte_us = std::max(least_byte_us, wire.back().per_byte_us);
  const Bytes first_waiting =
      model == Model::alpha_beta ? 0 : costs.eager_limit_bytes.value_or(INT_MAX - 1) + 1;
  const std::string threshold = std::to_string(std::min<Bytes>(first_waiting, INT_MAX));
  const std::vector<std::pair<std::string, std::string>> settings = {
      {"smpi/lat-factor",
       simgrid_factors(wire, simgrid_envelope_bytes,
                       [&](const Segment& line) {
                         return fmt::format("{:.5g}",
                                            std::max(least_latency_us, line.fixed_us) / latency_us);
                       })},
      {"smpi/bw-factor", simgrid_factors(wire, simgrid_envelope_bytes,
                                         [&](const Segment& line) {
                                           return fmt::format(
                                               "{:.5g}",
                                               byte_us / std::max(least_byte_us, line.per_byte_us));
                                         })},
      {"smpi/os", overheads(&MessageCost::send_us)},
      {"smpi/ois", overheads(&MessageCost::send_us)},
      {"smpi/or", overheads(&MessageCost::receive_us)},
      {"smpi/async-small-thresh", threshold},
      {"smpi/send-is-detached-thresh", threshold},
      {"network/TCP-gamma", "0"},
      {"network/crosstraffic", "0"}};

  SimulatorFile file;
  const bool is_tree = machine.network.shape == NetworkShape::fat_tree;
  const std::string topology = is_tree ? simgrid_fat_tree(machine.network, nodes) : "";
  if (is_tree) {
    file.lost.emplace_back(
        "the latency of a further hop: a message between two leaves pays the wire's latency twice");
  } else if (machine.network.shape != NetworkShape::flat) {
    file.lost.push_back("the " + name_of(machine.network.shape) +
                        " network: all nodes are on one switch");
  }
  const std::size_t inside = machine.level_or_nearest(intra_socket);
  const auto inside_us = [&](Bytes bytes) {
    return message_cost(machine, model, inside, bytes).one_way_us;
  };
  if (machine.levels.size() > 1)
    file.lost.push_back("the curves of every level but " + costs.name +
                        ": inside a node, only the latency and the rate of long messages are kept");
  if (costs.name != inter_node)
    file.lost.push_back("the network: the hosts' links have the costs of " + costs.name +
                        "; use --level inter_node for the other");
  note_common_losses(machine, level, file.lost);

  file.text =
      "<?xml version=\"1.0\"?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n"
      "<platform version=\"4.1\">\n  <config>\n";
  for (const auto& [key, value] : settings)
    file.text += fmt::format("    <prop id=\"{}\" value=\"{}\"/>\n", key, value);
  // A message crosses its sender's link and its receiver's, or the one loopback.
  file.text += fmt::format(
      "  </config>\n  <cluster id=\"collcast\" prefix=\"node\" suffix=\"\" radical=\"0-{}\" "
      "speed=\"1Gf\" core=\"{}\"\n"
      "           bw=\"{:.5g}Bps\" lat=\"{:.5g}s\" sharing_policy=\"SPLITDUPLEX\"\n"
      "           loopback_bw=\"{:.5g}Bps\" loopback_lat=\"{:.5g}s\"{}/>\n</platform>\n",
      nodes - 1, std::int64_t{machine.node.sockets} * machine.node.cores_per_socket.value_or(1),
      1e6 / byte_us, latency_us / 2 * 1e-6,
      1e6 / std::max(least_byte_us, inside_us(largest_exported_bytes) / largest_exported_bytes),
      std::max(least_latency_us, inside_us(0) - (whole_us(0) - wire_us(0))) * 1e-6, topology);
  return file;
}

SimulatorFile to_loggopsim(const Machine& machine, std::size_t level) {
  const Level& costs = machine.levels[level];
  const Model model = costs.has(Model::loggp) ? Model::loggp : machine.best_model();
  const auto one_way_us = [&](Bytes bytes) {
    return message_cost(machine, model, level, bytes).one_way_us;
  };
  // One line stands for all the pieces: the shortest messages' fixed costs, the longest's rate.
  LogGpSegment line{.latency_us = one_way_us(1),
                    .gap_per_byte_us = (one_way_us(largest_exported_bytes) - one_way_us(1)) /
                                       largest_exported_bytes};
  if (model == Model::loggp) {
    line = costs.loggp.front();
    line.gap_per_byte_us = costs.loggp.back().gap_per_byte_us;
    line.overhead_per_byte_us = costs.loggp.back().overhead_per_byte_us;
  }
  std::array values = {line.latency_us, line.overhead_us, line.gap_us, line.gap_per_byte_us,
                       line.overhead_per_byte_us};

  // It takes whole numbers of any one unit, and a fast network's G is far below a nanosecond.
  const auto survives_ns = [](double value_us) {
    return std::abs(std::round(value_us * 1e3) - value_us * 1e3) <= 0.01 * value_us * 1e3;
  };
  const bool in_ps =
      !std::ranges::all_of(values, survives_ns) && std::ranges::max(values) * 1e6 < INT_MAX;
  const double per_us = in_ps ? 1e6 : 1e3;
  for (double& value : values) value = std::clamp<double>(std::round(value * per_us), 0, INT_MAX);
  const auto [latency, overhead, gap, gap_per_byte, overhead_per_byte] = values;
  SimulatorFile file{
      fmt::format("-L {:.0f} -o {:.0f} -g {:.0f} -G {:.0f} -O {:.0f} -S {}\n", latency, overhead,
                  gap, gap_per_byte, overhead_per_byte,
                  std::min<Bytes>(costs.eager_limit_bytes.value_or(INT_MAX), INT_MAX))};
  if (in_ps)
    file.lost.emplace_back(
        "the nanosecond as its unit: whole ones are too coarse, so LogGOPSim's times, and a GOAL "
        "file's calc lines, are picoseconds");

  double worst = 0;
  Bytes worst_bytes = 0;
  for (Bytes bytes = 1; bytes <= 64 * mebibyte; bytes *= 2) {
    const double exported_us =
        (2 * overhead + latency +
         static_cast<double>(bytes - 1) * std::max(gap_per_byte, overhead_per_byte)) /
        per_us;
    const double error =
        exported_us / message_cost(machine, machine.best_model(), level, bytes).one_way_us - 1;
    if (std::abs(error) > std::abs(worst)) std::tie(worst, worst_bytes) = std::pair(error, bytes);
  }
  if (std::abs(worst) > 0.01)
    file.lost.push_back(fmt::format(
        "the protocol switches: its one line puts a message of {} {:+.0f}% from the machine's",
        format_bytes(worst_bytes), 100 * worst));
  if (machine.levels.size() > 1) file.lost.push_back("every level but " + costs.name);
  if (machine.network.shape != NetworkShape::flat || !machine.node.link.empty())
    file.lost.emplace_back("the network's shape, and the links that ranks share");
  if (!machine.receiver_holds_cpu)
    file.lost.emplace_back("a receiver's free CPU: LogGOPSim holds it for the whole transfer");
  note_common_losses(machine, level, file.lost);
  return file;
}

}  // namespace collcast
