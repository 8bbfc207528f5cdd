#include <doctest/doctest.h>

#include "collectives/libraries/implementation.hpp"
#include "collectives/schedule/checker.hpp"
#include "collectives/schedule/programs.hpp"
#include "collectives/timing/timing.hpp"
#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

Problem call_in(const char* library, Collective collective, Rank nodes, Rank ppn, Bytes bytes) {
  Problem problem = problem_of(collective, nodes * ppn, bytes, Datatype::float64);
  problem.layout.ranks_per_node = ppn;
  problem.library = parse_library(library);
  return problem;
}

std::vector<Bytes> kibibytes_between_nodes(const Problem& problem) {
  std::vector<Bytes> sent(problem.layout.nodes());
  for (const Traffic& pair : traffic_of(build_schedule(problem, default_algorithm))) {
    if (problem.layout.node_of(pair.from) != problem.layout.node_of(pair.to))
      sent[problem.layout.node_of(pair.from)] += pair.bytes;
  }
  for (Bytes& bytes : sent) bytes = (bytes + kibibyte / 2) / kibibyte;
  return sent;
}

TEST_CASE("the checker proves every library's defaults, and its own forms of the algorithms") {
  Dice dice(13);
  for (const char* name : {"openmpi:5.0", "openmpi:6.0", "mpich:4.0", "mpich:5.0", "ucc", "cray"}) {
    for (const Algorithm& algorithm : catalogue()) {
      const bool is_default = algorithm.name == default_algorithm;
      if (!is_default && algorithm.name_in(parse_library(name)) == nullptr) continue;
      for (int trial = 0; trial < (is_default ? 16 : 3); ++trial) {
        Problem problem = random_problem(dice, algorithm, 18, 300);
        problem.library = parse_library(name);
        // Long enough for several of han's segments.
        if (is_default && trial % 2 == 0) problem.count *= dice.between(20, 120);
        if (algorithm.is(Algorithm::keeps_order) && dice.chance(0.2))
          problem.op = Op::noncommutative;
        const Schedule schedule = build_schedule(problem, algorithm.name);
        INFO(std::string(name), " ", name_of(algorithm.collective), " ", algorithm.name, " ranks ",
             problem.ranks(), " count ", problem.count, " root ", problem.root, " ppn ",
             problem.layout.ranks_per_node);
        if (schedule.is_provable)
          REQUIRE(find_fault(schedule, all_programs(schedule)).value_or("") == "");
      }
    }
  }
}

TEST_CASE("defaults that split a call by node send what the real libraries were seen to") {
  // Counted on 4 nodes of 3 ranks for 1 MiB, less the headers.
  using enum Collective;
  using Sent = std::vector<Bytes>;
  const auto sent = [](const char* library, Collective collective) {
    return kibibytes_between_nodes(call_in(library, collective, 4, 3, mebibyte));
  };
  CHECK(sent("openmpi:4.1", bcast) == Sent{9216, 0, 0, 0});
  CHECK(sent("openmpi:5.0", bcast) == Sent{3072, 0, 0, 0});
  CHECK(sent("openmpi:5.0", reduce) == Sent{768, 1280, 1024, 1024});
  CHECK(sent("openmpi:5.0", allreduce) == Sent{3840, 1280, 1024, 1024});
  CHECK(sent("mpich:5.0", bcast) == Sent{1707, 1109, 1195, 939});
  CHECK(sent("mpich:5.0", reduce) == Sent{768, 1280, 1024, 1024});
  CHECK(sent("mpich:5.0", allreduce) == Sent{1536, 1536, 1536, 1536});
}

TEST_CASE("the fast paths keep their promise for defaults that split a call by node") {
  Dice dice(17);
  int promised = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const Machine machine = random_machine(dice, dice.chance(0.5));
    const Collective collective = all_collectives.at(trial % all_collectives.size());
    const Bytes bytes = 8 * static_cast<Bytes>(dice.log_uniform(1, 50'000));
    const Problem problem = call_in(dice.chance(0.6) ? "openmpi:5.0" : "mpich:5.0", collective,
                                    dice.between(2, 8), dice.between(2, 4), bytes);
    const Schedule schedule = build_schedule(problem, default_algorithm);
    const std::optional<Timing> fast = evaluate_fast(machine, Model::sendrecv, schedule);
    INFO(problem.library.text(), " ", name_of(collective), " ranks ", problem.ranks(), " ppn ",
         problem.layout.ranks_per_node, " bytes ", bytes);
    if (!fast || fast->method != Method::fast) continue;
    ++promised;
    CHECK(fast->slowest_us ==
          doctest::Approx(simulate(machine, Model::sendrecv, schedule).slowest_us).epsilon(0.01));
  }
  CHECK(promised > 20);
}

TEST_CASE("han and ch4 leave to the flat algorithms the layouts that they do not serve") {
  using enum Collective;
  const auto runs = [](const Problem& problem) {
    return build_schedule(problem, default_algorithm).algorithm;
  };
  CHECK(runs(call_in("openmpi:5.0", allreduce, 4, 2, mebibyte)) == "han");
  CHECK(runs(call_in("openmpi:5.0", allreduce, 8, 1, mebibyte)) == "rabenseifner");
  CHECK(runs(call_in("openmpi:5.0", allreduce, 1, 8, mebibyte)) == "rabenseifner");
  CHECK(runs(call_in("mpich", allreduce, 1, 8, mebibyte)) == "release_gather");
  CHECK(runs(call_in("mpich", bcast, 4, 2, 512 * kibibyte - 8)) == "ch4");
  CHECK(runs(call_in("mpich", bcast, 4, 2, 512 * kibibyte)) == "scatter_allgather");
  CHECK(runs(call_in("mpich", alltoall, 8, 1, 256)) == "linear");
  CHECK(runs(call_in("mpich", alltoall, 9, 1, 256)) == "modified_bruck");
  CHECK(runs(call_in("mpich", reduce_scatter, 8, 1, 64 * kibibyte)) == "pairwise");
  Problem uneven = call_in("openmpi:5.0", reduce, 4, 2, mebibyte);
  uneven.layout.ranks = 7;
  CHECK(runs(uneven) == "linear");
  uneven.collective = allreduce;
  CHECK(runs(uneven) == "han");
}

TEST_CASE("a default that is not public is said to be assumed, and has two levels") {
  for (const char* name : {"intel", "cray", "mvapich", "fujitsu"}) {
    const Problem problem = call_in(name, Collective::allreduce, 4, 2, mebibyte);
    CHECK(default_caveat(problem).value_or("").find("is unknown") != std::string::npos);
    CHECK(build_schedule(problem, default_algorithm).algorithm == "two_level");
  }
  CHECK_FALSE(default_caveat(call_in("mpich", Collective::allreduce, 4, 2, 8)));
}

TEST_CASE("the radix that is forced is the one that is priced") {
  const auto forced = [](const char* library, Collective collective, const Choice& choice) {
    const Problem problem = call_in(library, collective, 8, 1, kibibyte);
    return implementation_of(problem.library).forcing_environment(problem, choice);
  };
  CHECK(
      forced("mpich:5.0", Collective::allreduce, {"knomial"}).at("MPIR_CVAR_ALLREDUCE_TREE_KVAL") ==
      "4");
  CHECK(forced("openmpi:6.0", Collective::reduce, {"knomial", 0, 8})
            .at("OMPI_MCA_coll_tuned_reduce_algorithm_chain_fanout") == "8");
  CHECK(forced("openmpi:6.0", Collective::allgather, {"bruck"})
            .at("OMPI_MCA_coll_tuned_allgather_algorithm_tree_fanout") == "2");
  // UCC picks 3 for 9 ranks, and then needs two steps each way, of two messages a rank.
  CHECK(build_schedule(call_in("ucc", Collective::allreduce, 9, 1, mebibyte), "sra_knomial")
            .message_count() == 9 * 8);
}

TEST_CASE("UCC runs its ring only on a count that the ranks divide, and fits a radix from 1.3") {
  CHECK(
      build_schedule(call_in("ucc", Collective::allreduce, 6, 1, 6 * mebibyte), "ring").algorithm ==
      "ring");
  CHECK(build_schedule(call_in("ucc", Collective::allreduce, 6, 1, mebibyte), "ring").algorithm ==
        "k_reduce_scatter_allgather");
  const auto messages = [](const char* library) {
    return build_schedule(call_in(library, Collective::allreduce, 9, 1, mebibyte), "default")
        .message_count();
  };
  CHECK(messages("ucc:1.3") == messages("ucc:1.8"));
  CHECK(messages("ucc:1.2") != messages("ucc:1.8"));
}

TEST_CASE("a setting for NCCL binds one collective, and leaves it an algorithm that always runs") {
  const auto forced = [](const char* library, Collective collective, const Choice& choice) {
    const Problem problem = call_in(library, collective, 16, 8, kibibyte);
    return implementation_of(problem.library).forcing_environment(problem, choice);
  };
  using enum Collective;
  CHECK(forced("nccl:2.24", allreduce, {"tree"}) == Environment{{"NCCL_ALGO", "allreduce:tree"}});
  CHECK(forced("nccl:2.23", allreduce, {"tree"}) == Environment{{"NCCL_ALGO", "tree"}});
  CHECK(forced("nccl", allreduce, {"collnet_direct"}).at("NCCL_ALGO") ==
        "allreduce:collnetdirect,tree,ring");
  CHECK(forced("nccl", allgather, {"nvls"}).at("NCCL_ALGO") == "allgather:nvls,ring");
  CHECK(forced("nccl", bcast, {"ring", 0, {}, Protocol::ll}).at("NCCL_PROTO") == "broadcast:ll");
  CHECK_FALSE(forced("nccl", allreduce, {"tree", 0, {}, Protocol::ll128}).contains("NCCL_PROTO"));
  CHECK_FALSE(
      implementation_of({Family::nccl}).fast_transport_environment({}).contains("NCCL_NET"));
}

TEST_CASE("RxM's two limits move the way that was asked") {
  const auto limits = [](Bytes bytes, bool is_lowered) {
    const Environment settings =
        implementation_of({Family::mpich})
            .eager_limit_environment({}, {.bytes = bytes, .is_lowered = is_lowered});
    return std::pair(std::stoll(settings.at("FI_OFI_RXM_BUFFER_SIZE")) / kibibyte,
                     std::stoll(settings.at("FI_OFI_RXM_SAR_LIMIT")) / kibibyte);
  };
  // Unset, they are 16 and 128 KiB.
  CHECK(limits(64 * kibibyte, false) == std::pair(64LL, 512LL));
  CHECK(limits(4 * kibibyte, false) == std::pair(16LL, 128LL));
  CHECK(limits(4 * mebibyte, false) == std::pair(256LL, 4096LL));
  CHECK(limits(4 * kibibyte, true) == std::pair(4LL, 4LL));
  CHECK(limits(32 * kibibyte, true) == std::pair(16LL, 32LL));
}

TEST_CASE("a raised eager limit is never below that of Open MPI's TCP transport") {
  const auto limit = [](bool is_lowered) {
    return implementation_of({})
        .eager_limit_environment({}, {.bytes = 1000, .is_lowered = is_lowered})
        .at("OMPI_MCA_btl_tcp_eager_limit");
  };
  CHECK(limit(false) == "65536");
  CHECK(limit(true) == "1080");
}

}  // namespace
}  // namespace collcast::testing
