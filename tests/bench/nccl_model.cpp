// Prints the time in µs that NCCL's own cost model expects for each line of its input, or nothing
// for a call that the model does not cover.
// Usage: collcast-nccl-model PRESET NICS NIC_GBYTES
// A line: VERSION COLLECTIVE ALGORITHM PROTOCOL|own RANKS PPN BYTES
#include <iostream>

#include "collectives/forecast/forecaster.hpp"
#include "collectives/libraries/nccl/own_model.hpp"
#include "data/presets.hpp"

int main(int count, char** arguments) try {
  using namespace collcast;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  Machine machine = preset_machine(words.at(0));
  add_in_network_preset(machine, "sharp-v3");
  machine.node.nics = std::stoi(words.at(1));
  machine.node.link = Curve::line(0, 1e-3 / std::stod(words.at(2)));
  std::string library;
  std::string collective;
  std::string algorithm;
  std::string protocol;
  Request request;
  while (std::cin >> library >> collective >> algorithm >> protocol >> request.ranks >>
         request.ppn >> request.bytes) {
    request.library = recognise_library(library);
    request.collective = parse_named<Collective>(collective);
    request.protocol = find_named<Protocol>(protocol);
    const Problem problem = problem_for(machine, request);
    const auto kernel = nccl::own_choice(problem, find_named<Pattern>(algorithm));
    if (kernel && kernel->pattern != Pattern::point_to_point)
      std::cout << nccl::expected_us(*kernel, problem);
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
