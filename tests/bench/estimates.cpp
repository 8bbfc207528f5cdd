// Prints how far the default forecast is from the reference simulator, on seeded random problems
// that are too large for it to simulate: odd node counts, several ranks a node, and every network.
// Usage: collcast-estimates [PROBLEMS_PER_ALGORITHM [SEED [MOST_MESSAGES [ONLY]]]]
#include <fmt/format.h>

#include <ctime>
#include <iostream>
#include <regex>

#include "collectives/timing/timing.hpp"
#include "data/presets.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

struct Trial {
  std::string text;
  Machine machine;
  Schedule schedule;
};

Trial random_trial(Dice& dice, const Algorithm& algorithm) {
  static const std::vector<Machine> presets = [] {
    std::vector<Machine> machines;
    for (const char* name : {"hdr", "edr", "slingshot", "ethernet-100g", "generic"})
      add_in_network_preset(machines.emplace_back(preset_machine(name)), "sharp-v2");
    return machines;
  }();
  Trial trial{.machine = presets.at(dice.between(0, 4))};
  const std::string network = randomise_network(dice, trial.machine);
  const std::array per_node = {1, 2, 3, 4, 8, 12, 16, 24, 32, 50, 64};
  Problem problem{{.collective = algorithm.collective}};
  const Rank ranks_per_node = per_node.at(dice.between(0, per_node.size() - 1));
  auto nodes = static_cast<Rank>(dice.log_uniform(3, 200000.0 / ranks_per_node));
  if (dice.chance(0.25)) nodes = 1 << std::ilogb(nodes);
  if (const Dragonfly& shape = trial.machine.network.dragonfly; shape.global_links > 0)
    nodes = std::min(nodes, shape.nodes_per_switch * shape.switches_per_group *
                                static_cast<Rank>(shape.most_groups()));
  problem.layout = {nodes * ranks_per_node, ranks_per_node};
  const double most = is_sized_per_block(problem.collective) ? 1 << 16 : 1 << 22;
  if (problem.collective != Collective::barrier)
    problem.count = static_cast<Elements>(dice.log_uniform(1, most));
  if (algorithm.is(Algorithm::segments) && dice.chance(0.5))
    problem.segment_bytes = Bytes{1} << dice.between(12, 18);
  trial.schedule = build_schedule(problem, algorithm.name);
  trial.text = fmt::format("{} {}, {} x {} ranks, {} B, segments of {}", trial.machine.name,
                           network, nodes, ranks_per_node, problem.bytes(), problem.segment_bytes);
  return trial;
}

void print_row(const std::string& name, std::vector<double> errors, double seconds) {
  if (errors.empty()) return;
  std::ranges::sort(errors);
  const auto within = std::ranges::upper_bound(errors, 0.05) - errors.begin();
  fmt::print("| {} | {} | {} | {:.1f}% | {:.1f}% | {:.1f}% | {:.1f} |\n", name, errors.size(),
             within, 100 * errors[errors.size() / 2], 100 * errors[errors.size() * 9 / 10],
             100 * errors.back(), 1e3 * seconds / static_cast<double>(errors.size()));
}

void compare(int problems, unsigned seed, double most_messages, const std::string& only) {
  fmt::print("| Algorithm | Problems | Within 5% | Median | 90th | Worst | ms each |\n");
  fmt::print("|---|---|---|---|---|---|---|\n");
  std::vector<double> all;
  double all_seconds = 0;
  int beyond_bound = 0;
  for (const Algorithm& algorithm : catalogue()) {
    const std::string name = name_of(algorithm.collective) + " " + algorithm.name;
    if (algorithm.is(Algorithm::two_ranks) || algorithm.name == default_algorithm ||
        !std::regex_search(name, std::regex(only)))
      continue;
    Dice dice(seed + static_cast<unsigned>(std::hash<std::string>{}(name)));
    std::vector<double> errors;
    double seconds = 0;
    for (int tries = 0; std::ssize(errors) < problems && tries < 200 * problems; ++tries) {
      const Trial trial = random_trial(dice, algorithm);
      const double messages = trial.schedule.message_count();
      if (messages > most_messages || messages <= std::max(Effort{}.simulated, most_messages / 4) ||
          trial.schedule.algorithm != algorithm.name)
        continue;
      const std::clock_t start = std::clock();
      const Timing quick = evaluate(trial.machine, Model::sendrecv, trial.schedule).value();
      seconds += static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
      const Timing exact = simulate(trial.machine, Model::sendrecv, trial.schedule);
      const double slowest = quick.slowest_us / exact.slowest_us - 1;
      const double mean = quick.mean_us / exact.mean_us - 1;
      errors.push_back(std::max(std::abs(slowest), std::abs(mean)));
      beyond_bound += errors.back() > quick.error_bound + 1e-9 ? 1 : 0;
      if (errors.back() > std::min(0.05, quick.error_bound + 1e-9)) {
        fmt::print(stderr, "{}: {}: {:+.1f}% out, the mean {:+.1f}%; bound {:.0f}%\n", name,
                   trial.text, 100 * slowest, 100 * mean, 100 * quick.error_bound);
      }
    }
    print_row(name, errors, seconds);
    all.insert(all.end(), errors.begin(), errors.end());
    all_seconds += seconds;
  }
  print_row("All", all, all_seconds);
  fmt::print("\n{} are beyond the bound that they state.\n", beyond_bound);
}

}  // namespace
}  // namespace collcast::testing

int main(int count, char** arguments) try {
  std::vector<std::string> words = {"10", "1", "400000", ""};
  std::copy_n(arguments + 1, std::min(count - 1, 4), words.begin());
  collcast::testing::compare(std::stoi(words[0]), static_cast<unsigned>(std::stoul(words[1])),
                             std::stod(words[2]), words[3]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
