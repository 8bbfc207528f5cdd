#include <doctest/doctest.h>

#include "collectives/advice/transport.hpp"
#include "collectives/selection/audit.hpp"
#include "data/presets.hpp"
#include "tests/support/machines.hpp"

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
  for (const Collective collective : options.collectives) {
    std::vector<Choice> choices = candidates_for(
        {}, {.collective = collective, .library = table.library}, options.expressible);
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
      select(machine, {.job = {.op = Op::noncommutative}, .ranks = {6, 16}});
  for (const Block& block : table.blocks) {
    for (Bytes bytes = 8; bytes <= 64 * mebibyte; bytes *= 8) {
      const Problem problem = problem_for(machine, {.collective = block.collective,
                                                    .ranks = block.from_ranks,
                                                    .bytes = bytes,
                                                    .op = Op::noncommutative});
      const double chosen_us =
          choice_us(machine, Model::sendrecv, problem,
                    table.choice_for(block.collective, block.from_ranks, problem.bytes()));
      INFO(name_of(block.collective), " ", block.from_ranks, " ", bytes);
      CHECK(chosen_us <= 1.001 * choice_us(machine, Model::sendrecv, problem, {}));
      if (bytes > 64)
        CHECK(chosen_us <= 1.2 * best_choice(machine, Model::sendrecv, problem, {}).second);
    }
  }
}

TEST_CASE("audit finds the faults that Open MPI passes over in silence") {
  using enum Finding::Kind;
  CHECK(has_finding(read_rules("1\n2\n1\n1 2\n0 3 0 0\n8k 6 0 0\n", "rules"), malformed, 6));
  CHECK(has_finding(read_rules("1\n2\n1\n1 1\n64 3 0 0\n", "rules"), malformed, 5));
  CHECK(has_finding(read_rules("1\n2\n1\n1 2\n0 3 0 0\n", "rules"), malformed, 5));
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
  const Machine machine{.levels = {{.name = inter_node,
                                    .eager_limit_bytes = 8192,
                                    .alpha_beta = {{{0, 2, 2e-4}, {8193, 8, 8e-5}}}}}};
  CHECK(suggested_eager_limit(machine) == 50'000);
}

}  // namespace
}  // namespace collcast::testing
