// Prints the best time in seconds of one whole forecast, interval included, and the forecast in µs.
// Usage: collcast-time-forecast MACHINE COLLECTIVE ALGORITHM RANKS PPN BYTES [reference]
#include <chrono>
#include <iostream>

#include "collectives/forecast/forecaster.hpp"
#include "data/presets.hpp"

int main(int count, char** arguments) try {
  using namespace collcast;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const Machine machine = load_machine(words.at(0));
  const Request request{.collective = parse_named<Collective>(words.at(1)),
                        .ranks = std::stoi(words.at(3)),
                        .ppn = std::stoi(words.at(4)),
                        .bytes = parse_bytes(words.at(5)),
                        .algorithm = words.at(2),
                        .reference = words.size() > 6};
  double best_s = 1e9;
  double time_us = 0;
  for (double spent_s = 0; spent_s < 0.3;) {
    const auto start = std::chrono::steady_clock::now();
    time_us = predict(machine, request).forecasts.at(0).time_us;
    const double seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best_s = std::min(best_s, seconds);
    spent_s += seconds;
  }
  std::cout.precision(10);
  std::cout << best_s << ' ' << time_us << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
