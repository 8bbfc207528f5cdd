#include <doctest/doctest.h>

#include <set>

#include "collectives/forecast/forecaster.hpp"
#include "collectives/libraries/implementation.hpp"
#include "collectives/libraries/nccl/own_model.hpp"
#include "collectives/schedule/checker.hpp"
#include "collectives/schedule/programs.hpp"
#include "data/presets.hpp"

namespace collcast {
namespace {

constexpr Bytes gpu_gibibyte = 1024 * mebibyte;

Machine with_sharp(const char* preset) {
  Machine machine = preset_machine(preset);
  add_in_network_preset(machine, "sharp-v3");
  return machine;
}

Request gpu_call(Rank nodes, Rank gpus, Bytes bytes, const char* algorithm,
                 Collective collective = Collective::allreduce) {
  return {.collective = collective,
          .ranks = nodes * gpus,
          .ppn = gpus,
          .bytes = bytes,
          .algorithm = algorithm};
}

double gpu_us(const Machine& machine, const Request& request) {
  return predict(machine, request).forecasts.at(0).time_us;
}

double allreduce_busbw(const Machine& machine, const Request& request) {
  return 2.0 * (request.ranks - 1) / request.ranks * static_cast<double>(request.bytes) /
         gpu_us(machine, request) / 1e3;
}

/// Calls `visit` with the schedule of each kernel that NCCL allows for each collective.
template <typename Visit>
void for_each_kernel(const Machine& machine, Request request, const Visit& visit) {
  for (const Collective collective : all_collectives) {
    request.collective = collective;
    const Problem problem = problem_for(machine, request);
    for (const KernelKind& kernel : kernel_kinds) {
      if (nccl::obstacle_to(kernel, problem)) continue;
      INFO(name_of(collective), " ", name_of(kernel.pattern), " ", name_of(kernel.protocol), ", ",
           request.ranks, " GPUs, ", request.ppn, " in a node, ", request.bytes, " B");
      visit(nccl::kernel_schedule(kernel, problem));
    }
  }
}

}  // namespace

TEST_CASE("the checker proves every GPU algorithm, on full and ragged nodes") {
  const Machine machine = with_sharp("h100");
  const Library library = library_of(machine);
  std::set<std::pair<Collective, std::string>> proved;
  for (const auto& [ranks, gpus] : std::vector<std::pair<Rank, Rank>>{
           {2, 2}, {5, 5}, {2, 1}, {7, 1}, {4, 2}, {7, 3}, {8, 3}, {12, 2}, {11, 1}}) {
    for (const Algorithm& entry : implementation_of(library).gpu_algorithms()) {
      for (const Bytes bytes : {8, 200}) {
        Request request{
            .collective = entry.collective, .ranks = ranks, .ppn = gpus, .bytes = bytes};
        request.root = ranks - 1;
        const Problem problem = problem_for(machine, request);
        if (entry.name == default_algorithm || entry.objection_to(problem)) continue;
        INFO(name_of(entry.collective), " ", entry.name, " on ", request.ranks, " by ",
             request.ppn);
        const Schedule schedule = build_schedule(problem, entry.name);
        CHECK(find_fault(schedule, all_programs(schedule)).value_or("") == "");
        proved.emplace(entry.collective, schedule.algorithm);
      }
    }
  }
  // Six for Allreduce, three each for Allgather and Reduce_scatter, and one for each of the rest.
  CHECK(proved.size() == 15);
}

TEST_CASE("a GPU pipeline in several chunks is proved too") {
  const Machine machine = with_sharp("h100");
  int pipelines = 0;
  for_each_kernel(machine, gpu_call(3, 2, 300 * kibibyte + 8, ""), [&](const Schedule& schedule) {
    const Bytes segment_bytes = schedule.problem.segment_bytes;
    if (segment_bytes == 0 || segment_bytes >= schedule.problem.bytes()) return;
    CHECK(find_fault(schedule, all_programs(schedule)).value_or("") == "");
    ++pipelines;
  });
  CHECK(pipelines >= 6);
}

TEST_CASE("the fast paths agree with the reference simulator on GPUs") {
  const Machine machine = with_sharp("h100");
  for (const auto& [nodes, gpus] : std::vector<std::pair<Rank, Rank>>{{1, 4}, {2, 4}, {5, 2}}) {
    for (const Bytes bytes : {Bytes{64}, 16 * mebibyte}) {
      for_each_kernel(machine, gpu_call(nodes, gpus, bytes, ""), [&](const Schedule& schedule) {
        const Timing chosen = evaluate(machine, Model::sendrecv, schedule).value_or(Timing{});
        const Timing reference = simulate(machine, Model::sendrecv, schedule);
        CHECK(chosen.slowest_us == doctest::Approx(reference.slowest_us).epsilon(0.01));
        CHECK(chosen.mean_us == doctest::Approx(chosen.slowest_us));
      });
    }
  }
}

TEST_CASE("the GPU presets give the published bus bandwidths in one node") {
  struct Published {
    const char* preset;
    const char* algorithm;
    Bytes bytes;
    double busbw;
  };
  for (const Published& each : std::vector<Published>{{"v100", "default", 8 * gpu_gibibyte, 130},
                                                      {"a100", "default", 512 * mebibyte, 222},
                                                      {"h100", "ring", 8 * gpu_gibibyte, 368},
                                                      {"h100", "default", 8 * gpu_gibibyte, 482},
                                                      {"b200", "ring", 8 * gpu_gibibyte, 698},
                                                      {"b200", "default", 8 * gpu_gibibyte, 844}}) {
    INFO(std::string(each.preset), " ", std::string(each.algorithm));
    CHECK(
        allreduce_busbw(preset_machine(each.preset), gpu_call(1, 8, each.bytes, each.algorithm)) ==
        doctest::Approx(each.busbw).epsilon(0.05));
  }
}

TEST_CASE("a ring's rate grows with the NICs that its GPUs can use") {
  Machine machine = preset_machine("h100");
  const auto busbw = [&](Rank gpus) {
    return allreduce_busbw(machine, gpu_call(10, gpus, 16 * gpu_gibibyte, "ring"));
  };
  // Published: 49, 98 and 196 GB/s.
  for (const Rank gpus : {1, 2, 4})
    CHECK(busbw(gpus) == doctest::Approx(49.0 * gpus).epsilon(0.05));
  machine.node.nics = 2;
  CHECK(busbw(8) == doctest::Approx(98).epsilon(0.05));
}

TEST_CASE("SHARP speeds up a long Allreduce on B200s, and not an Allgather") {
  const Machine machine = with_sharp("b200");
  for (const Rank nodes : {4, 16, 64}) {
    const auto gain = [&](Collective collective, Bytes bytes) {
      return gpu_us(machine, gpu_call(nodes, 8, bytes, "ring", collective)) /
             gpu_us(machine, gpu_call(nodes, 8, bytes, "collnet_direct", collective));
    };
    CHECK(gain(Collective::allreduce, 8 * gpu_gibibyte) > 1.3);
    CHECK(gain(Collective::allreduce, 8 * gpu_gibibyte) < 1.7);
    CHECK(gain(Collective::allgather, 4 * gpu_gibibyte / nodes) < 1.05);
  }
}

TEST_CASE("NCCL's own model is followed, as worked out by hand") {
  const Machine machine = preset_machine("a100");
  const auto problem_of = [&](Rank nodes, Bytes bytes) {
    return problem_for(machine, gpu_call(nodes, 8, bytes, ""));
  };
  // 14 steps over 12 channels of 20 GB/s.
  CHECK(nccl::expected_us({Pattern::ring}, problem_of(1, 240'000'000)) ==
        doctest::Approx(8.4 + 14 * 3.4 + 1000 * 14.0 / 8));
  // Up and down 7 links in the node and 4 between nodes.
  CHECK(nccl::expected_us({Pattern::tree, Protocol::ll}, problem_of(16, 0)) ==
        doctest::Approx(6.8 + 2 * (7 * 0.6 + 4 * 5)));
  CHECK(nccl::own_choice(problem_of(16, 8)) == KernelKind{Pattern::tree, Protocol::ll});
  CHECK(nccl::own_choice(problem_of(16, 8 * mebibyte)) ==
        KernelKind{Pattern::tree, Protocol::ll128});
  CHECK(nccl::own_choice(problem_of(16, 16 * gpu_gibibyte)) == KernelKind{Pattern::ring});
}

TEST_CASE("NCCL's choice changes at its switch points and nowhere else") {
  const Machine machine = preset_machine("h100");
  for (const Collective collective : {Collective::allreduce, Collective::allgather}) {
    Problem problem = problem_for(machine, gpu_call(3, 8, 8, "", collective));
    const std::vector<Bytes> points = nccl::own_switch_points(problem);
    const auto choice_at = [&](Bytes bytes) {
      problem.count = bytes / 8;
      return nccl::own_choice(problem);
    };
    REQUIRE(points.size() >= 2);
    for (const Bytes point : points) CHECK(choice_at(point) != choice_at(point - 8));
    for (Bytes bytes = 8; bytes < gpu_gibibyte; bytes += (bytes / 80 + 1) * 8) {
      const auto after = std::ranges::upper_bound(points, bytes);
      CHECK(choice_at(bytes) == choice_at(after == points.begin() ? 8 : *(after - 1)));
    }
  }
}

TEST_CASE("a GPU algorithm says why it cannot run") {
  const auto refuses = [](const Machine& machine, const Request& request, const char* reason) {
    CHECK_THROWS_WITH(predict(machine, request), doctest::Contains(reason));
  };
  const Machine hopper = preset_machine("h100");
  refuses(preset_machine("a100"), gpu_call(1, 8, 1024, "nvls"), "needs Hopper");
  refuses(hopper, gpu_call(1, 8, 1024, "nvls_tree"), "needs several nodes");
  refuses(hopper, gpu_call(2, 8, 1024, "nvls"), "--in-network");
  refuses(hopper, gpu_call(2, 8, 1024, "collnet_chain"), "--in-network");
  refuses(with_sharp("v100"), gpu_call(2, 8, 1024, "collnet_direct"), "needs NVSwitch");
  refuses(hopper, gpu_call(2, 8, 1024, "rabenseifner"), "--library openmpi");
  Request request = gpu_call(1, 8, 1024, "nvls");
  request.op = Op::product;
  refuses(hopper, request, "has no prod");
  request.op = Op::sum;
  request.protocol = Protocol::ll;
  refuses(hopper, request, "only under the protocol simple");
  request.protocol.reset();
  request.library = parse_library("nccl:2.16");
  refuses(hopper, request, "came with version 2.17");
  Machine few_nics = with_sharp("h100");
  few_nics.node.nics = 4;
  refuses(few_nics, gpu_call(2, 8, 1024, "collnet_direct", Collective::allgather),
          "a NIC for each");
}

}  // namespace collcast
