#include <doctest/doctest.h>

#include "advice/tuning/checks.hpp"
#include "advice/tuning/program_trial.hpp"
#include "advice/tuning/samples.hpp"
#include "data/presets.hpp"
#include "tests/support/machines.hpp"

namespace collcast {
namespace {

using TrueTime = std::function<double(const TrialCall&, const SelectionTable*)>;

/// A machine whose true times are known. Each launch is slow or quick as a whole, each timing has
/// noise of its own and sometimes a stall, and the machine slows as time passes.
class NoisyBench {
 public:
  NoisyBench(unsigned seed, TrueTime true_us) : dice_(seed), true_us_(std::move(true_us)) {}

  Bench bench() {
    return {[this](const std::vector<TrialCall>& calls, double) { return launch(calls, nullptr); },
            [this](const std::vector<TrialCall>& calls, const SelectionTable* table, double) {
              return launch(calls, table);
            },
            [this] { return left_s; }, [](const std::string&) {}};
  }

  double noise(double deviation) {
    return std::exp(dice_.normal(deviation) - left_s / 2000) * (dice_.chance(0.02) ? 1.5 : 1);
  }

  double left_s = 200;

 private:
  MeasurementSet launch(const std::vector<TrialCall>& calls, const SelectionTable* table) {
    left_s -= 2;
    const double pace = noise(0.03);
    MeasurementSet set;
    for (const TrialCall& call : calls) {
      TrialCall runs = call;
      if (table != nullptr)
        runs.choice = table->choice_for(call.collective, call.ranks, call.bytes);
      set.measurements.push_back({.kind = call.collective,
                                  .bytes = call.bytes,
                                  .time_us = true_us_(runs, table) * pace * noise(0.04),
                                  .ranks = call.ranks,
                                  .ranks_per_node = 1,
                                  .algorithm = call.choice.algorithm,
                                  .segment_bytes = call.choice.segment_bytes,
                                  .fanout = call.choice.fanout});
    }
    return set;
  }

  testing::Dice dice_;
  TrueTime true_us_;
};

/// Six nodes whose links take 20 µs and 10 ns for a byte.
struct TuningFixture {
  TuningFixture() {
    for (Bytes bytes = 8; bytes <= mebibyte; bytes *= 4) {
      probed.measurements.push_back(
          {.bytes = bytes, .time_us = 20 + 0.01 * static_cast<double>(bytes), .level = inter_node});
    }
    truth = fit_machine(probed, fitting).machine;
  }

  [[nodiscard]] TrueTime physics() const {
    return [this](const TrialCall& call, const SelectionTable*) {
      return forecaster.forecast_us(call);
    };
  }

  static Proposal proposal(Collective collective, const char* algorithm, Bytes first, Bytes last) {
    Proposal result{{collective, 6, 0, {algorithm}}, first, last, {}, first, last, 6, 6};
    for (Bytes bytes = first; bytes <= last; bytes *= 2) result.sizes.push_back(bytes);
    return result;
  }

  std::vector<Proposal> winners(const std::vector<Proposal>& proposals, NoisyBench machine,
                                const std::vector<TrialSite>& sites = {}) {
    result = {};
    return winners_among(proposals, sites, forecaster, machine.bench(), result);
  }

  MeasurementSet probed;
  FitOptions fitting{.base = preset_machine(default_base)};
  SelectOptions selection{.job = {.library = Library{}},
                          .collectives = {Collective::allreduce, Collective::bcast},
                          .ranks = {6},
                          .least_gain = 0.03,
                          .assumed = every_premise()};
  Machine truth;
  TrialPricer forecaster{truth, selection};
  Tuning result;
};

TEST_CASE("Student's limits agree with the published table") {
  CHECK(student_limit(0.05, 1) == doctest::Approx(6.314).epsilon(0.002));
  CHECK(student_limit(0.025, 4) == doctest::Approx(2.776).epsilon(0.002));
  CHECK(student_limit(0.0005, 2) == doctest::Approx(31.60).epsilon(0.002));
  CHECK(student_limit(0.005, 20) == doctest::Approx(2.845).epsilon(0.002));
}

TEST_CASE("the interval of a gain holds the truth nine times in ten") {
  testing::Dice dice(1);
  int held = 0;
  for (int run = 0; run < 1000; ++run) {
    LaunchSamples samples;
    for (int pair = 0; pair < 4; ++pair) {
      samples.untouched.push_back(std::log(1.3) + dice.normal(0.15));
      samples.tuned.push_back(dice.normal(0.05));
    }
    const MeasuredGain gain = samples.gain().value_or(MeasuredGain{});
    held += gain.low < 1.3 && gain.high > 1.3 ? 1 : 0;
  }
  CHECK(held > 870);
  CHECK(held < 940);
}

TEST_CASE_FIXTURE(TuningFixture, "when all algorithms are equal, at most 5% of runs claim a gain") {
  const TrueTime equal = [](const TrialCall&, const SelectionTable*) { return 100; };
  const std::vector<Proposal> proposals = {
      proposal(Collective::allreduce, "ring", 1024, 8192),
      proposal(Collective::allreduce, "rabenseifner", 16384, 16384),
      proposal(Collective::alltoall, "pairwise", 8, 64)};
  int claims = 0;
  int program_claims = 0;
  constexpr int runs = 200;
  for (int seed = 0; seed < runs; ++seed) {
    claims += winners(proposals, {static_cast<unsigned>(seed), equal}).empty() ? 0 : 1;
    NoisyBench machine(seed, equal);
    const Bench bench = machine.bench();
    const auto run = [&](bool) {
      machine.left_s -= 5;
      return 5 * machine.noise(0.05);
    };
    const ProgramTrial trial = try_on_program(run, bench, result.warnings);
    program_claims += trial.speedup.value_or(MeasuredGain{}).low > 1 ? 1 : 0;
  }
  MESSAGE("claims: " << claims << " and " << program_claims << " of " << runs);
  CHECK(claims <= runs / 20);
  CHECK(program_claims <= runs / 20);
}

TEST_CASE_FIXTURE(TuningFixture, "a rule is cut down to the sizes at which it wins") {
  const TrueTime middling = [](const TrialCall& call, const SelectionTable*) {
    if (call.choice.is_default()) return 100;
    return call.bytes < 4096 || call.bytes == 32768 || call.bytes > 131072 ? 220 : 50;
  };
  Proposal wide = proposal(Collective::allreduce, "ring", 1024, 262144);
  wide.floor_bytes = 0;
  wide.ceiling_bytes = max_bytes;
  const std::vector<Proposal> kept = winners({wide}, {1, middling});
  REQUIRE(kept.size() == 2);
  CHECK(std::pair(kept[0].first_bytes, kept[0].last_bytes) == std::pair<Bytes, Bytes>(4096, 16384));
  CHECK(std::pair(kept[1].first_bytes, kept[1].last_bytes) ==
        std::pair<Bytes, Bytes>(65536, 131072));
  CHECK(kept[0].gain.ratio == doctest::Approx(2).epsilon(0.05));
}

TEST_CASE_FIXTURE(TuningFixture, "past what was checked, a rule needs the model's evidence") {
  const TrueTime any_wins = [](const TrialCall& call, const SelectionTable*) {
    return call.choice.is_default() ? 100 : 50;
  };
  Proposal lucky = proposal(Collective::allreduce, "basic_linear", 65536, 65536);
  lucky.ceiling_bytes = max_bytes;
  lucky.ceiling_ranks = 7;
  const std::vector<Proposal> kept = winners({lucky}, {1, any_wins});
  REQUIRE(kept.size() == 1);
  CHECK(kept[0].last_bytes == 65536);
  CHECK(kept[0].last_ranks == 6);
}

TEST_CASE_FIXTURE(TuningFixture, "no rule is kept that there was no time to check") {
  NoisyBench machine(1, physics());
  machine.left_s = 3;
  CHECK(winners({proposal(Collective::allreduce, "ring", 65536, 65536)}, machine).empty());
  CHECK(result.warnings.size() == 1);
}

TEST_CASE_FIXTURE(TuningFixture, "rules that slow other calls go, unless a program gains by them") {
  selection.ranks_per_node = {2};
  const TrueTime selfish = [](const TrialCall& call, const SelectionTable* table) {
    return !call.choice.is_default() ? 50 : table == nullptr ? 100 : 200;
  };
  const std::vector<Proposal> proposals = {proposal(Collective::allreduce, "ring", 65536, 65536)};
  const auto sites = [](double served_s, double harmed_s) {
    return std::vector<TrialSite>{{{Collective::allreduce, 6, 65536}, 65536, 65536, served_s},
                                  {{Collective::allreduce, 6, 8}, 8, 8, harmed_s}};
  };
  CHECK(winners(proposals, {1, selfish}, sites(0, 0)).empty());
  CHECK(winners(proposals, {1, selfish}, sites(10, 10)).empty());
  CHECK(winners(proposals, {1, selfish}, sites(10, 1)).size() == 1);
}

TEST_CASE_FIXTURE(TuningFixture, "a program is tuned for its own calls") {
  constexpr Bytes large = 300000;
  Profile profile{.entries = {{Collective::allreduce, large, 6, 1, 100, 1.0},
                              {Collective::bcast, large, 4, 1, 100, 1.0}}};
  NoisyBench machine(1, physics());
  Bench bench = machine.bench();
  bench.program_s = 2;
  double factor_under_table = 0.7;
  bench.run_program = [&](const SelectionTable* table) {
    machine.left_s -= 2;
    return 2 * (table == nullptr ? 1 : factor_under_table) * machine.noise(0.03);
  };
  const auto keeps_order = [](const Choice& choice) {
    return require_algorithm(Collective::allreduce, choice.algorithm).is(Algorithm::keeps_order);
  };

  SUBCASE("and the gain is that of fresh runs") {
    const Tuning tuning = tune_for(profile, probed, fitting, selection, bench);
    CHECK(!keeps_order(tuning.table.choice_for(Collective::allreduce, 6, large)));
    CHECK(!tuning.table.choice_for(Collective::bcast, 4, large).is_default());
    CHECK(tuning.table.choice_for(Collective::bcast, 6, large).is_default());
    const MeasuredGain speedup =
        tuning.program.value_or(ProgramTrial{}).speedup.value_or(MeasuredGain{});
    CHECK(speedup.low > 1);
    CHECK((speedup.low < 1 / 0.7 && 1 / 0.7 < speedup.high));
  }
  SUBCASE("but keeps the default if it gains nothing itself") {
    factor_under_table = 1.1;
    const Tuning tuning = tune_for(profile, probed, fitting, selection, bench);
    CHECK(tuning.keeps_default());
    CHECK_FALSE(tuning.is_inconclusive());
    CHECK(tuning.measured_gain == 1);
  }
  SUBCASE("and is inconclusive if its runs differ by more than the rules can show") {
    int run = 0;
    bench.run_program = [&](const SelectionTable*) { return run++ / 2 % 2 == 0 ? 1.0 : 3.0; };
    const Tuning tuning = tune_for(profile, probed, fitting, selection, bench);
    CHECK(tuning.keeps_default());
    CHECK(!tuning.unproved.choice_for(Collective::allreduce, 6, large).is_default());
    CHECK(tuning.to_decide.find("24 runs differ") != std::string::npos);
  }
  SUBCASE("and calls no rule measured that it had no time to check") {
    bench.time_launch = [&](const auto&, const SelectionTable*, double) {
      machine.left_s = 0;
      return MeasurementSet{};
    };
    const Tuning tuning = tune_for(profile, probed, fitting, selection, bench);
    REQUIRE(tuning.is_inconclusive());
    CHECK(tuning.unproved.rule_for(Collective::allreduce, 6, large)->evidence == "not checked");
    CHECK(tuning.to_decide.find("raise --budget") != std::string::npos);
  }
  SUBCASE("and with nothing assumed gets only what any program may run") {
    selection.assumed = {};
    const Tuning tuning = tune_for(profile, probed, fitting, selection, bench);
    CHECK(keeps_order(tuning.table.choice_for(Collective::allreduce, 6, large)));
    CHECK(tuning.table.choice_for(Collective::bcast, 4, large).segment_bytes == 0);
    CHECK(tuning.table.further_gains.at(Premise::commutative) > 1.1);
    CHECK(tuning.table.further_gains.at(Premise::same_datatypes) > 1.1);
  }
  SUBCASE("and loses a rule whose calls are slower inside it") {
    bench.profile_program = [&](const SelectionTable&) {
      Profile under_table = profile;
      under_table.entries[0].span_s = 0.5;
      under_table.entries[1].span_s = 1.5;
      return under_table;
    };
    for (ProfileEntry& entry : profile.entries) entry.span_s = 1;
    const Tuning tuning = tune_for(profile, probed, fitting, selection, bench);
    CHECK(!tuning.table.choice_for(Collective::allreduce, 6, large).is_default());
    CHECK(tuning.table.choice_for(Collective::bcast, 4, large).is_default());
  }
  SUBCASE("and one call that does not commute binds its collective") {
    profile.entries.push_back({.bytes = 8, .ranks = 2, .calls = 1, .op = Op::noncommutative});
    profile.is_partial = false;
    selection.assumed = {};
    for (const Collective each : selection.collectives)
      selection.observed[each] = profile.premises_seen(each);
    const Tuning tuning = tune_for(profile, probed, fitting, selection, bench);
    CHECK(keeps_order(tuning.table.choice_for(Collective::allreduce, 6, large)));
    CHECK(!tuning.table.choice_for(Collective::bcast, 4, large).is_default());
  }
}

TEST_CASE_FIXTURE(TuningFixture, "a table for every size is never slower, and its gain is true") {
  selection.collectives = {Collective::allreduce};
  selection.smallest_bytes = 4096;
  selection.largest_bytes = 262144;
  NoisyBench machine(1, physics());
  const Tuning tuning = tune(probed, fitting, selection, machine.bench());
  const auto true_gain = [&](Bytes bytes) {
    const TrialCall usual{Collective::allreduce, 6, bytes};
    TrialCall tuned = usual;
    tuned.choice = tuning.table.choice_for(usual.collective, 6, bytes);
    return forecaster.forecast_us(usual) / forecaster.forecast_us(tuned);
  };
  for (Bytes bytes = 8; bytes <= 16 * mebibyte; bytes = bytes * 3 / 16 * 8 + 8)
    CHECK(true_gain(bytes) > 0.97);
  double log_gain = 0;
  for (const VerifiedCall& each : tuning.verified) log_gain += std::log(true_gain(each.call.bytes));
  const double gain = std::exp(log_gain / static_cast<double>(tuning.verified.size()));
  CHECK(gain > 1.3);
  CHECK((tuning.measured_gain_low < gain && gain < tuning.measured_gain_high));
}

}  // namespace
}  // namespace collcast
