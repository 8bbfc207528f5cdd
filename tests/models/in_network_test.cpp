#include <doctest/doctest.h>

#include "collectives/forecast/forecaster.hpp"
#include "data/presets.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

Machine with_switches(const char* preset) {
  Machine machine = preset_machine(default_base);
  add_in_network_preset(machine, preset);
  return machine;
}

TEST_CASE(
    "offload is flat within a tree level, grows with size, and is serial with one operation in "
    "flight") {
  InNetwork device = with_switches("sharp-v1").in_network.value_or(InNetwork{});
  CHECK(offload_us(device, 8, {19}) == offload_us(device, 8, {324}));
  CHECK(offload_us(device, 8, {325}) > offload_us(device, 8, {324}));
  for (Bytes bytes = 0; bytes < 20'000; bytes += 100)
    CHECK(offload_us(device, bytes + 100, {64}) >= offload_us(device, bytes, {64}));
  device.engines[0].in_flight = 1;
  CHECK(offload_us(device, Bytes{10} * 256, {64}) ==
        doctest::Approx(10 * offload_us(device, 256, {64})));
}

TEST_CASE(
    "one leader for each socket saves the rounds between sockets, and the largest group sets the "
    "time") {
  const auto level = [](const char* name, double us) {
    return Level{.name = name, .alpha_beta = Curve::line(us, 0)};
  };
  const Machine machine{
      {.levels = {level(intra_socket, 0.3), level(inter_socket, 0.7), level(inter_node, 2)},
       .node = {.sockets = 2},
       .in_network = InNetwork{.engines = {{.host_us = 2.8}}, .radix = 16, .input_us = 0.0125}}};
  const auto time_us = [&](const char* algorithm, Rank ppn) {
    return predict(machine, {.ranks = 16 * ppn,
                             .ppn = ppn,
                             .bytes = 8,
                             .algorithm = algorithm,
                             .library = Library{Family::mpich}})
        .forecasts[0]
        .time_us;
  };
  CHECK(time_us("innetwork_node", 32) == doctest::Approx(2 * (4 * 0.3 + 0.7) + 3.0));
  CHECK(time_us("innetwork_socket", 32) == doctest::Approx(2 * (4 * 0.3) + 3.2));
  CHECK(time_us("innetwork_socket", 33) == doctest::Approx(2 * (5 * 0.3) + 3.2));
}

TEST_CASE("a forecast names the limit that stops offload, and gives the host's time") {
  const auto forecast = [](const char* preset, Request request,
                           const char* algorithm = "innetwork_node") {
    request.algorithm = algorithm;
    return predict(with_switches(preset), request).forecasts[0];
  };
  CHECK(forecast("ustc", {.ranks = 16, .bytes = 256}).effective_algorithm == "innetwork_node");
  CHECK(forecast("ustc", {.ranks = 16, .bytes = 257}).time_us ==
        forecast("ustc", {.ranks = 16, .bytes = 257}, "default").time_us);
  CHECK(forecast("ustc", {.ranks = 16, .bytes = 257}).note ==
        "not offloaded: ustc has a size limit of 256 B");
  CHECK(forecast("switchml", {.ranks = 33, .bytes = 8}).note.ends_with("at most 32 nodes"));
  CHECK(forecast("sharp-v2", {.ranks = 3, .bytes = 8}).note.ends_with("at least 4 nodes"));
  CHECK(forecast("sharp-v2", {.ranks = 8, .bytes = 8, .op = Op::product})
            .note.ends_with("operation prod"));
  CHECK(forecast("sharp-v1", {.ranks = 8, .bytes = 3}).note.ends_with("datatype char"));
  CHECK(forecast("tofino", {.ranks = 4, .bytes = 8}).time_us >
        forecast("tofino", {.ranks = 4, .bytes = 8}, "default").time_us);
}

}  // namespace
}  // namespace collcast::testing
