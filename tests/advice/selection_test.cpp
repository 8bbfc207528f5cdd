#include <doctest/doctest.h>

#include "advice/selection/judgement.hpp"
#include "advice/transports/transport.hpp"
#include "data/presets.hpp"
#include "models/gpu.hpp"
#include "tests/support/timings.hpp"

namespace collcast::testing {
namespace {

/// The least tree that MPICH's writer can work on.
std::string tiny_mpich_tree() {
  std::vector<std::string> entries;
  entries.reserve(all_collectives.size());
  for (const Collective collective : all_collectives) {
    entries.push_back("\"collective=" + name_of(collective) +
                      R"(": {"comm_type=intra": {"algorithm=default": {}}})");
  }
  return "{" + join(entries, ",") + "}";
}

SelectionTable random_table(Dice& dice, TableFormat format) {
  SelectOptions options{.job = {.datatype = Datatype::float32}};
  restrict_to_format(format, options);
  SelectionTable table{options.job.library.value_or(Library{})};
  const Machine machine = hockney_machine(1, 1);
  for (const Collective collective : options.collectives) {
    std::vector<Choice> choices =
        candidates_for(Forecaster(machine), under(table.library, {collective}), options.expressible,
                       every_premise());
    if (format == TableFormat::fca) choices = {{}, {"innetwork_node"}};
    for (Rank ranks = dice.between(2, 9); ranks < 200; ranks = table.blocks.back().to_ranks + 1) {
      table.blocks.push_back({collective, ranks, ranks + dice.between(0, 60)});
      for (Bytes bytes = 0; bytes < (collective == Collective::barrier ? 1 : mebibyte);
           bytes = 4 * (bytes + dice.between(1, 500))) {
        table.blocks.back().append(
            {bytes, choices[dice.between(0, static_cast<int>(choices.size()) - 1)]});
      }
    }
  }
  return table;
}

bool has_finding(const RulesFile& file, Finding::Kind kind, std::size_t line) {
  return std::ranges::any_of(
      file.findings, [&](const Finding& each) { return each.kind == kind && each.line == line; });
}

TEST_CASE("export, then audit, gives back the same choices") {
  Dice dice(7);
  using enum TableFormat;
  for (const TableFormat format :
       {openmpi, openmpi_v2, openmpi_json, mpich, fca, openmpi, openmpi_json, mpich, fca}) {
    INFO(name_of(format));
    const SelectionTable table = random_table(dice, format);
    const std::string text = export_table(table, format,
                                          {.machine_name = "7\n8",
                                           .datatype = Datatype::float32,
                                           .mpich_tree = tiny_mpich_tree()})
                                 .text;
    const RulesFile read = read_rules(text, "table");
    CHECK(read.format == format);
    if (format != mpich) CHECK(std::ranges::none_of(read.findings, &Finding::is_problem));
    for (const Block& block : table.blocks) {
      for (std::size_t index = 0; index < block.rules.size(); ++index) {
        for (const Bytes bytes :
             {block.rules[index].from_bytes,
              block.last_bytes(index).value_or(block.rules[index].from_bytes)}) {
          // That is the size which Open MPI sees of an in-place call, and it keeps the default.
          if (bytes == 0 && block.collective == Collective::allgather) continue;
          REQUIRE(read.table.choice_for(block.collective, block.from_ranks, bytes).text() ==
                  block.rules[index].choice.text());
        }
      }
    }
  }
}

TEST_CASE("select finds a crossover that is not a power of two") {
  // On 4 ranks, 2(α + nβ) meets Rabenseifner's 4α + 1.5nβ at n = 4α/β.
  const SelectionTable table =
      select(hockney_machine(5, 2e-3), {.job = {.library = Library{Family::intel}},
                                        .collectives = {Collective::allreduce},
                                        .ranks = {4},
                                        .expressible = {.options = false, .keeps_default = false},
                                        .least_gain = 0});
  REQUIRE(table.blocks[0].rules.size() == 2);
  CHECK(table.blocks[0].rules[0].choice.algorithm == "recursive_doubling");
  CHECK(table.blocks[0].rules[1].choice.algorithm == "rabenseifner");
  CHECK(static_cast<double>(table.blocks[0].rules[1].from_bytes) ==
        doctest::Approx(10'000).epsilon(0.005));
}

TEST_CASE(
    "a table is never slower than the default, is near the best, and keeps the order when asked") {
  const Machine machine = preset_machine(default_base);
  const SelectionTable table =
      select(machine, {.job = {.op = Op::noncommutative}, .ranks = {6, 16}, .least_gain = 0.05});
  for (const Block& block : table.blocks) {
    for (Bytes bytes = 8; bytes <= 64 * mebibyte; bytes *= 8) {
      const Problem problem = problem_for(machine, {.collective = block.collective,
                                                    .ranks = block.from_ranks,
                                                    .bytes = bytes,
                                                    .op = Op::noncommutative});
      const double chosen_us = Forecaster(machine).time_us(
          problem, table.choice_for(block.collective, block.from_ranks, problem.bytes()));
      INFO(name_of(block.collective), " ", block.from_ranks, " ", bytes);
      CHECK(chosen_us <= 1.001 * Forecaster(machine).time_us(problem, {}));
      if (bytes > 64)
        CHECK(chosen_us <= 1.2 * fastest_candidate(Forecaster(machine), problem, {}).second);
    }
  }
}

TEST_CASE("audit finds the faults that Open MPI passes over in silence") {
  using enum Finding::Kind;
  CHECK(has_finding(read_rules("1\n2\n1\n1 2\n0 3 0 0\n8k 6 0 0\n", "rules"), malformed, 6));
  CHECK(has_finding(read_rules("1\n2\n1\n1 1\n64 3 0 0\n", "rules"), malformed, 5));
  CHECK(has_finding(read_rules("1\n2\n1\n1 2\n0 3 0 0\n", "rules"), malformed, 4));
  CHECK(has_finding(read_rules("1\n2\n1\n1 3\n0 3 0 0\n900 6 0 0\n80 4 0 0\n", "rules"),
                    unreachable, 7));
  CHECK(has_finding(read_rules("1\n2\n1\n1 1\n0 9 0 0\n", "rules"), illegal, 5));
  CHECK(has_finding(read_rules("1\n6\n1\n2 1\n0 5 0 0\n", "rules"), illegal, 5));
  CHECK(has_finding(read_rules("1\n2\n1\n8 1\n0 3 0 0\n", "rules"), hazard, 4));
  RulesFile linear = read_rules("1\r\n2\r\n1\r\n1 1\r\n0 1 0 0", "rules");
  CHECK(linear.findings.empty());
  price_rules(linear, preset_machine(default_base), {}, {64});
  CHECK(has_finding(linear, costly, 5));
}

SelectionTable table_with(const char* library, Collective collective, Rank ranks, Rank ppn,
                          const std::vector<Rule>& rules) {
  return {parse_library(library), {{collective, ranks, ranks, ppn, rules}}};
}

TEST_CASE("UCC is turned off only by names that this Open MPI knows") {
  const auto environment = [](const char* library, bool has_allreduce) {
    SelectionTable table = table_with(library, Collective::gather, 8, 1, {{0, {"binomial"}}});
    if (has_allreduce) table.blocks.push_back({Collective::allreduce, 8, 8, 1, {{0, {"ring"}}}});
    return export_table(table, TableFormat::openmpi, {.outranked_by = {"ucc"}}).environment;
  };
  CHECK(environment("openmpi:5.0", true).at("OMPI_MCA_coll_ucc_cts") == "^gather,allreduce");
  CHECK(environment("openmpi:4.1", true).at("OMPI_MCA_coll_ucc_cts") == "^allreduce");
  CHECK_FALSE(environment("openmpi:4.1", false).contains("OMPI_MCA_coll_ucc_cts"));
}

TEST_CASE("an in-place Allgather, which Open MPI takes for an empty one, gets no rule by size") {
  const auto loaded = [](const std::vector<Rule>& rules) {
    const SelectionTable table = table_with("openmpi:4.1", Collective::allgather, 8, 1, rules);
    return read_rules(export_table(table, TableFormat::openmpi).text, "table", {}, {8}).table;
  };
  const SelectionTable by_size = loaded({{0, {"bruck"}}, {4096, {"ring"}}});
  CHECK(by_size.choice_for(Collective::allgather, 8, 0).is_default());
  CHECK(by_size.choice_for(Collective::allgather, 8, 1).algorithm == "bruck");
  CHECK(loaded({{0, {"ring"}}}).choice_for(Collective::allgather, 8, 0).algorithm == "ring");
  CHECK(loaded({Rule{}}).blocks.empty());
}

TEST_CASE("a range of UCC's radix includes its end, and that of a rule does not") {
  const SelectionTable table =
      table_with("ucc", Collective::allreduce, 8, 1,
                 {{0, {"recursive_multiplying", 0, 2}}, {4096, {"recursive_multiplying", 0, 8}}});
  const Environment settings = export_table(table, TableFormat::ucc).environment;
  CHECK(settings.at("UCC_TL_UCP_ALLREDUCE_KN_RADIX") == "0-4095:host:2,4096-inf:host:8,auto");
  CHECK(settings.at("UCC_TL_UCP_TUNE").starts_with("allreduce:0-4096:host:"));
}

TEST_CASE("only the tree, which always runs, is offered as a setting for every communicator") {
  const auto notes = [](const Choice& choice) {
    SelectionTable table = table_with("nccl", Collective::allreduce, 32, 8, {{0, choice}});
    table.gpus = gpu_node_of(preset_machine("h100"));
    return join(export_table(table, TableFormat::nccl).notes, " ");
  };
  CHECK(notes({"tree"}).find("export NCCL_ALGO=allreduce:tree") != std::string::npos);
  for (const Choice& choice : {Choice{"ring"}, {"nvls_tree"}, {"tree", 0, {}, Protocol::ll128}})
    CHECK(notes(choice).find("export") == std::string::npos);
}

TEST_CASE("under han a table hands over only the calls that it has a rule for") {
  const SelectionTable table = table_with("openmpi:5.0", Collective::allreduce, 8, 2,
                                          {{}, {4096, {"ring"}}, {8192, {"rabenseifner"}}});
  const ExportedTable both =
      export_table(table, TableFormat::openmpi, {.path = "t", .allows_companions = true});
  CHECK_FALSE(both.environment.contains("OMPI_MCA_coll"));
  CHECK(both.environment.at("OMPI_MCA_coll_han_dynamic_rules_filename") == "t.han");
  CHECK(both.companions.at("t.han").ends_with(
      "8 # ranks and more\n2 # rules\n0 han\n4096 tuned\n9 # ranks and more\n1 # rules\n0 han\n"));
  CHECK_THROWS_AS(read_rules(both.companions.at("t.han"), "t.han"), InputError);
  const ExportedTable alone = export_table(table, TableFormat::openmpi);
  CHECK(alone.environment.empty());
  CHECK(alone.activation.empty());
  CHECK(alone.notes.at(0).find("second file") != std::string::npos);
  const SelectionTable idle = table_with("openmpi:5.0", Collective::allreduce, 8, 2, {{}});
  CHECK(export_table(idle, TableFormat::openmpi, {.outranked_by = {"hcoll"}}).environment.size() ==
        2);
}

TEST_CASE("Open MPI 6 gets JSON with radices, and its reading of a classic file is followed") {
  using enum Finding::Kind;
  const Request six{.library = parse_library("openmpi:6.0")};
  const RulesFile written = read_rules(
      export_table(table_with("openmpi:6.0", Collective::allgather, 8, 1, {{0, {"bruck"}}}),
                   TableFormat::openmpi)
          .text,
      "rules", six);
  CHECK(written.format == TableFormat::openmpi_json);
  CHECK(written.table.choice_for(Collective::allgather, 8, 64).fanout == 2);
  CHECK(has_finding(read_rules("1 0 1\n1 1\n0 2 0 0", "rules", six), illegal, 3));
  CHECK(has_finding(read_rules("1 0 1\n1 1\n0 2 0 0", "rules"), hazard, 3));
  CHECK(read_rules("1 2 1\n1 1\n0 7 0 0", "rules", six)
            .table.choice_for(Collective::allreduce, 8, 8)
            .algorithm == "allgather_reduce");

  const char* const blocks = "1 2 3\n1 1 0 0 0 0\n8 1 0 4 0 0\n9 1 0 0 0 0";
  const RulesFile shifted = read_rules(blocks, "rules", six);
  CHECK(has_finding(shifted, hazard, 2));
  CHECK(shifted.table.choice_for(Collective::allreduce, 7, 8).algorithm == "ring");
  CHECK(shifted.table.choice_for(Collective::allreduce, 8, 8).is_default());
  CHECK(read_rules(blocks, "rules").table.choice_for(Collective::allreduce, 8, 8).algorithm ==
        "ring");
}

TEST_CASE("Alltoall's request limit is kept by the formats that have a place for it") {
  const Choice limited{"linear_sync", 0, 8};
  for (const TableFormat format : {TableFormat::openmpi_v2, TableFormat::openmpi_json}) {
    const std::string text =
        export_table(table_with("openmpi:5.0", Collective::alltoall, 64, 1, {{0, limited}}), format)
            .text;
    CHECK(read_rules(text, "rules").table.choice_for(Collective::alltoall, 64, 8).text() ==
          limited.text());
  }
}

TEST_CASE("audit judges the job that it is asked about") {
  const SelectionTable totals =
      read_rules("1 3 1 2 2 0 3 0 0 32768 2 0 0", "rules", {}, {64}).table;
  CHECK(totals.choice_for(Collective::alltoall, 64, 511).algorithm == "modified_bruck");
  CHECK(totals.choice_for(Collective::alltoall, 64, 512).algorithm == "pairwise");

  const auto bcast_in = [](const char* tree, Rank ranks, Rank ppn) {
    return read_rules(tree, "tree", {.ppn = ppn}, {ranks})
        .table.choice_for(Collective::bcast, ranks, 8)
        .algorithm;
  };
  const char* const by_layout = R"({"collective=bcast": {"comm_avg_ppn<=2": {
      "comm_size=pow2": {"algorithm=MPIR_Bcast_intra_scatter_recursive_doubling_allgather": {}},
      "comm_size=any": {"algorithm=MPIR_Bcast_intra_binomial": {}}},
    "comm_avg_ppn=any": {"algorithm=MPIR_Bcast_intra_scatter_ring_allgather": {}}}})";
  CHECK(bcast_in(by_layout, 64, 16) == "scatter_allgather_ring");
  CHECK(bcast_in(by_layout, 64, 1) == "scatter_allgather");
  CHECK(bcast_in(by_layout, 48, 1) == "binomial");
  const char* const beneath_size = R"({"collective=bcast": {"avg_msg_size=any": {
      "comm_size<8": {"algorithm=MPIR_Bcast_intra_binomial": {}},
      "comm_size=any": {"algorithm=MPIR_Bcast_intra_scatter_ring_allgather": {}}}}})";
  CHECK(bcast_in(beneath_size, 8, 1) == "binomial");
  CHECK(bcast_in(beneath_size, 9, 1) == "scatter_allgather_ring");
}

TEST_CASE("what audit does not know is no finding") {
  for (const RulesFile& file :
       {read_rules("1 2 1 1 1 0 9 0 0", "rules", {.library = parse_library("openmpi:7.0")}),
        read_rules(
            R"({"collective=bcast": {"composition=MPIDI_Bcast_intra_composition_alpha": {}}})",
            "tree"),
        read_rules(R"({"collective=bcast": {"is_gpu=yes": {"composition=other": {}}}})", "tree")}) {
    CHECK(file.unknown.size() == 1);
    CHECK(std::ranges::none_of(file.findings, &Finding::is_problem));
  }
}

TEST_CASE("FCA's rules count elements for a reduction and bytes for a Bcast") {
  SelectionTable table;
  for (const Collective collective : {Collective::allreduce, Collective::bcast}) {
    table.blocks.push_back(
        {collective, 2, 80, 1, {{0, {"innetwork_node"}}, {100, {}}, {1001, {"innetwork_node"}}}});
  }
  const std::string text =
      export_table(table, TableFormat::fca, {.datatype = Datatype::float64}).text;
  CHECK(text.find("msg_size_min = 13\nmsg_size_max = 125") <
        text.find("msg_size_min = 100\nmsg_size_max = 1000"));
  CHECK(text.find("msg_size_min = 100\nmsg_size_max = 1000") != std::string::npos);
}

TEST_CASE("a gain that every timed job showed is carried as far as those jobs span") {
  Dice dice(1);
  // The default takes twice as long at best, and often stalls.
  const Campaign stalling{.ranks = {8, 16, 32},
                          .algorithms = {"default", "rabenseifner"},
                          .largest_bytes = 4 * mebibyte,
                          .truth_us = [&](const std::string& algorithm, Rank ranks, Bytes bytes) {
                            return textbook_allreduce_us(algorithm, ranks, bytes) *
                                   (algorithm == "default" ? dice.log_uniform(2, 40) : 1);
                          }};
  const Machine machine = fit_rows(stalling.rows(dice)).machine;
  const Forecaster forecaster(machine);
  // The sizes at which the two forecasts leave the gain in doubt, and it is taken all the same.
  const auto carried = [&](Rank ranks, Rank ppn) {
    int count = 0;
    for (Bytes bytes = stalling.smallest_bytes; bytes <= stalling.largest_bytes; bytes *= 2) {
      const Problem problem = forecaster.problem_for(
          {.collective = Collective::allreduce, .ranks = ranks, .ppn = ppn, .bytes = bytes});
      const Judgement judgement =
          Judge(forecaster, problem).of(resolve_choice(problem, "rabenseifner"));
      count += judgement.is_likely_win() && judgement.gain.low() < 1 ? 1 : 0;
    }
    return count;
  };
  CHECK(carried(128, 1) > 0);
  CHECK(carried(256, 1) == 0);
  CHECK(carried(128, 4) == 0);
}

TEST_CASE("queue pairs follow the worked examples") {
  CHECK(ConnectionFacts{25, 192}.worst_case() == 884'736);
  CHECK(choose_provider({25, 192}).provider == Provider::rxm);
  CHECK(choose_provider({26, 192}).provider == Provider::psm3);
  CHECK(choose_provider({.nodes = 25, .ranks_per_node = 192, .limit = 884'736}).provider ==
        Provider::psm3);
  CHECK(choose_provider({.nodes = 64, .ranks_per_node = 192, .observed = 5000}).provider ==
        Provider::rxm);
  CHECK(choose_provider({.nodes = 2, .ranks_per_node = 2, .observed = 899'000}).provider ==
        Provider::psm3);
  Problem problem = problem_of(Collective::allreduce, 64 * 128, mebibyte);
  problem.layout.ranks_per_node = 128;
  CHECK(queue_pairs_of({build_schedule(problem, "ring")}, 0) == 2);
  CHECK(queue_pairs_of({build_schedule(problem, "recursive_doubling")}, 0) == 768);
  const Machine machine{{.levels = {{.name = inter_node,
                                     .eager_limit_bytes = 8192,
                                     .alpha_beta = {{{0, 2, 2e-4}, {8193, 8, 8e-5}}}}}}};
  CHECK(suggested_eager_limit(machine) == 50'000);
}

}  // namespace
}  // namespace collcast::testing
