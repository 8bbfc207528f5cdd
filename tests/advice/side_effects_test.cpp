#include "advice/selection/side_effects.hpp"

#include <doctest/doctest.h>

#include "tests/support/machines.hpp"

namespace collcast::testing {
namespace {

TEST_CASE("a rule is cut back where it would slow the parts of other calls") {
  // han runs the Bcast between 16 nodes by the rule for 16 ranks, in segments of up to 64 KiB.
  const SelectOptions options{
      .job = {.datatype = Datatype::float64}, .ranks = {16, 64}, .ranks_per_node = {4}};
  const auto spared = [&](const char* library) {
    SelectionTable table{
        parse_library(library), {{Collective::bcast, 16, 16, 4, {{0, {"pipeline"}, 2}}}}, 2};
    const Machine machine = hockney_machine(5, 1e-4);
    spare_other_calls(table, Forecaster(machine), options);
    return table;
  };
  const SelectionTable under_han = spared("openmpi:5.0");
  CHECK(under_han.choice_for(Collective::bcast, 16, 8).is_default());
  CHECK(under_han.choice_for(Collective::bcast, 16, 64 * kibibyte).is_default());
  CHECK(under_han.choice_for(Collective::bcast, 16, mebibyte).algorithm == "pipeline");
  CHECK(under_han.gain < 1.5);
  for (const char* flat : {"openmpi:4.1", "mpich"}) CHECK(spared(flat).gain == 2);
}

}  // namespace
}  // namespace collcast::testing
