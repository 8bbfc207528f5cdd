#include <doctest/doctest.h>

#include "advice/selection/judgement.hpp"
#include "collectives/forecast/forecaster.hpp"
#include "fit/validate.hpp"
#include "models/files/machine_file.hpp"
#include "tests/support/timings.hpp"

namespace collcast::testing {
namespace {

Forecast allreduce_on(const Machine& machine, const std::string& algorithm, Rank ranks,
                      Bytes bytes) {
  return predict(machine, {.ranks = ranks, .bytes = bytes, .algorithm = algorithm}).forecasts.at(0);
}

ErrorSummary errors_on(const Machine& machine, const std::vector<Measurement>& rows) {
  return validate(machine, {.measurements = rows}).overall;
}

/// No schedule explains this: one algorithm alone slows down from 1 MiB on. The vendor's has none.
double with_cliff_us(const std::string& algorithm, Rank ranks, Bytes bytes) {
  if (algorithm == "vendor_tree") return 0.4 * textbook_allreduce_us("rabenseifner", ranks, bytes);
  const double cliff = algorithm == "rabenseifner" && bytes >= mebibyte ? 1.8 : 1;
  return cliff * textbook_allreduce_us(algorithm, ranks, bytes);
}

const Campaign& cliff_campaign() {
  static const Campaign campaign{
      .ranks = {4, 8, 16},
      .algorithms = {"recursive_doubling", "rabenseifner", "ring", "vendor_tree"},
      .size_step = 4,
      .noise = 0.01,
      .truth_us = with_cliff_us};
  return campaign;
}

const Machine& cliff_machine() {
  static const Machine machine = [] {
    Dice dice(1);
    return fit_rows(cliff_campaign().rows(dice)).machine;
  }();
  return machine;
}

TEST_CASE("a machine gives back its timings, cliff and all") {
  Dice dice(1);
  CHECK(errors_on(cliff_machine(), cliff_campaign().rows(dice)).max_error < 1e-3);
}

TEST_CASE("between two sizes, forecasts beat a line drawn through the timings") {
  double ours = 0;
  double line = 0;
  for (const std::string& algorithm : cliff_campaign().algorithms) {
    for (const Bytes bytes : {32 * kibibyte, 128 * kibibyte, 2 * mebibyte, 8 * mebibyte}) {
      const auto fitted_us = [&](Bytes size) {
        return allreduce_on(cliff_machine(), algorithm, 16, size).time_us;
      };
      const double truth_us = with_cliff_us(algorithm, 16, bytes);
      ours += std::abs(std::log(fitted_us(bytes) / truth_us));
      line += std::abs(std::log(std::sqrt(fitted_us(bytes / 2) * fitted_us(2 * bytes)) / truth_us));
    }
  }
  CHECK(ours < line);
}

TEST_CASE("where a cliff may lie, the interval holds both its sides") {
  const Forecast astride = allreduce_on(cliff_machine(), "rabenseifner", 16, 512 * kibibyte);
  const double before_us = with_cliff_us("rabenseifner", 16, 512 * kibibyte);
  CHECK(astride.low_us < before_us);
  CHECK(astride.high_us > 1.8 * before_us);
  const Forecast past = allreduce_on(cliff_machine(), "rabenseifner", 16, 8 * mebibyte);
  CHECK(past.high_us / past.low_us < astride.high_us / astride.low_us);
}

TEST_CASE("a forecast and its interval stay between the timings of the sizes on each side") {
  Dice dice(3);
  // Flat up to 256 KiB, which no schedule is.
  const Campaign plateau{.ranks = {8},
                         .smallest_bytes = kibibyte,
                         .size_step = 16,
                         .noise = 0,
                         .truth_us = [](const std::string& algorithm, Rank ranks, Bytes bytes) {
                           return textbook_allreduce_us(
                               algorithm, ranks,
                               algorithm == "ring" ? std::max(bytes, 256 * kibibyte) : bytes);
                         }};
  const Machine machine = fit_rows(plateau.rows(dice)).machine;
  const double flat_us = textbook_allreduce_us("ring", 8, 256 * kibibyte);
  for (const Bytes bytes : {4 * kibibyte, 64 * kibibyte}) {
    const Forecast forecast = allreduce_on(machine, "ring", 8, bytes);
    CHECK(forecast.time_us == doctest::Approx(flat_us));
    CHECK(forecast.high_us < 1.15 * flat_us);
    CHECK(forecast.low_us > flat_us / 1.15);
  }
}

TEST_CASE("past the largest size, a byte costs more only if a longer message was seen to") {
  Dice dice(4);
  std::vector<Measurement> rows =
      Campaign{.ranks = {8}, .largest_bytes = mebibyte, .noise = 0}.rows(dice);
  const auto growth = [&] {
    const Machine machine = fit_rows(rows).machine;
    return allreduce_on(machine, "recursive_doubling", 8, 16 * mebibyte).time_us /
           allreduce_on(machine, "recursive_doubling", 8, mebibyte).time_us;
  };
  CHECK(growth() < 16.001);
  for (Bytes bytes = 8; bytes <= 64 * mebibyte; bytes *= 2) {
    rows.push_back({.kind = Collective::pingpong,
                    .bytes = bytes,
                    .time_us = 6 + static_cast<double>(bytes) * (bytes > mebibyte ? 12e-4 : 4e-4),
                    .level = inter_node});
  }
  CHECK(growth() > 25);
}

TEST_CASE("a cliff and a vendor's algorithm carry over to larger jobs") {
  Dice dice(2);
  Campaign larger = cliff_campaign();
  larger.ranks = {64, 128};
  const ErrorSummary errors = errors_on(cliff_machine(), larger.rows(dice));
  CHECK(errors.points == 56);
  CHECK(errors.median_error < 0.08);
  CHECK(errors.coverage > 0.9);
  CHECK(allreduce_on(cliff_machine(), "vendor_tree", 64, mebibyte).timings_alone);
  CHECK_FALSE(allreduce_on(cliff_machine(), "ring", 64, mebibyte).timings_alone);
}

TEST_CASE("a forecast says what it rests on, and how far beyond it lies") {
  const Machine& machine = cliff_machine();
  CHECK(allreduce_on(machine, "ring", 8, mebibyte).basis == Basis::measured);
  CHECK(allreduce_on(machine, "ring", 8, 2 * mebibyte).basis == Basis::between);
  CHECK(allreduce_on(machine, "ring", 12, mebibyte).basis == Basis::between);
  CHECK(allreduce_on(machine, "basic_linear", 8, mebibyte).basis == Basis::physics);
  const Forecast far = allreduce_on(machine, "ring", 128, 128 * mebibyte);
  CHECK(far.basis == Basis::beyond);
  CHECK(far.doublings_beyond == doctest::Approx(4));
  CHECK(far.high_us / far.time_us > far.time_us / far.low_us);
}

TEST_CASE("many full nodes are beyond timings of one full node and of many empty ones") {
  Dice dice(6);
  std::vector<Measurement> rows = Campaign{.ranks = {8, 16, 32}, .size_step = 8}.rows(dice);
  for (Measurement& row : rows) row.ranks_per_node = row.ranks == 8 ? 8 : row.ranks.value() / 16;
  const Forecast both = predict(fit_rows(rows).machine,
                                {.ranks = 128, .ppn = 8, .bytes = mebibyte, .algorithm = "ring"})
                            .forecasts.at(0);
  CHECK(both.basis == Basis::beyond);
  CHECK(both.doublings_beyond == doctest::Approx(2));
}

TEST_CASE("a ratio's interval holds the truth, and is narrower than its two parts suggest") {
  const Forecast doubling = allreduce_on(cliff_machine(), "recursive_doubling", 64, 4 * mebibyte);
  const Forecast ring = allreduce_on(cliff_machine(), "ring", 64, 4 * mebibyte);
  const Ratio ratio = ratio_of(doubling, ring);
  const double truth = with_cliff_us("recursive_doubling", 64, 4 * mebibyte) /
                       with_cliff_us("ring", 64, 4 * mebibyte);
  CHECK(ratio.low() < truth);
  CHECK(ratio.high() > truth);
  CHECK(std::log(ratio.high() / ratio.low()) <
        0.8 * std::hypot(std::log(doubling.high_us / doubling.low_us),
                         std::log(ring.high_us / ring.low_us)));
  CHECK(ratio_of(ring, ring).deviation == doctest::Approx(0));
}

TEST_CASE("anchors survive the machine file") {
  const Machine read = parse_machine(machine_to_text(cliff_machine()), "machine.json");
  for (const std::string& algorithm : cliff_campaign().algorithms) {
    const Forecast before = allreduce_on(cliff_machine(), algorithm, 48, 3 * mebibyte);
    const Forecast after = allreduce_on(read, algorithm, 48, 3 * mebibyte);
    CHECK(after.time_us == doctest::Approx(before.time_us).epsilon(1e-3));
    CHECK(after.high_us == doctest::Approx(before.high_us).epsilon(1e-3));
  }
}

TEST_CASE("one disturbed job does not spoil the others") {
  Dice dice(3);
  Campaign campaign{.ranks = {4, 8, 16, 32}, .size_step = 4};
  std::vector<Measurement> rows = campaign.rows(dice);
  for (Measurement& row : rows) row.time_us *= row.ranks == 16 ? 2 * std::exp(dice.normal(0.1)) : 1;
  campaign.ranks = {128};
  CHECK(errors_on(fit_rows(rows).machine, campaign.rows(dice)).median_error < 0.1);
}

std::vector<Rule> allreduce_rules(const Machine& machine, Rank ranks) {
  return select(machine, {.collectives = {Collective::allreduce},
                          .ranks = {ranks},
                          .smallest_bytes = 16 * kibibyte,
                          .timed_only = true})
      .blocks.at(0)
      .rules;
}

Machine machine_with_default(const std::function<double(Rank, Bytes)>& default_us) {
  Dice dice(4);
  const Campaign campaign{.ranks = {8, 16},
                          .algorithms = {"recursive_doubling", "rabenseifner", "default"},
                          .size_step = 4,
                          .noise = 0.01,
                          .truth_us = [&](const std::string& algorithm, Rank ranks, Bytes bytes) {
                            return algorithm == "default"
                                       ? default_us(ranks, bytes)
                                       : textbook_allreduce_us(algorithm, ranks, bytes);
                          }};
  return fit_rows(campaign.rows(dice)).machine;
}

TEST_CASE("a default that was measured to be the best stays, whatever its model says") {
  const Machine machine = machine_with_default([](Rank ranks, Bytes bytes) {
    return 0.6 * textbook_allreduce_us("rabenseifner", ranks, bytes);
  });
  CHECK(allreduce_on(machine, "default", 64, mebibyte).timings_alone);
  for (const Rank ranks : {16, 64}) {
    const std::vector<Rule> rules = allreduce_rules(machine, ranks);
    CHECK(rules.size() == 1);
    CHECK(rules[0].choice.is_default());
  }
}

TEST_CASE("a slow default gets a rule that names what was timed, with its gain and evidence") {
  const Machine machine = machine_with_default([](Rank ranks, Bytes bytes) {
    return 2 * textbook_allreduce_us("rabenseifner", ranks, bytes);
  });
  const Rule timed = allreduce_rules(machine, 16).back();
  CHECK(timed.choice.algorithm == "rabenseifner");
  CHECK(timed.gain == doctest::Approx(2).epsilon(0.05));
  CHECK(timed.gain_low < 2);
  CHECK(timed.gain_high > 2);
  const Rule carried = allreduce_rules(machine, 128).back();
  CHECK(carried.evidence == "beyond the measurements");
  CHECK(carried.gain_high / carried.gain_low > timed.gain_high / timed.gain_low);
}

TEST_CASE("a fit warns when it explains little, and names the measurement that helps most") {
  Dice dice(5);
  const FitResult noise = fit_rows(Campaign{.ranks = {8}, .size_step = 4, .noise = 0.8}.rows(dice));
  CHECK(mentions(noise.warnings, "explain little"));
  CHECK(noise.next_measurement.starts_with("time allreduce on 32 ranks"));
  std::vector<Measurement> in_a_node;
  for (Bytes bytes = 1; bytes <= mebibyte; bytes *= 4) {
    in_a_node.push_back({.kind = Collective::pingpong,
                         .bytes = bytes,
                         .time_us = 0.2 + 1e-4 * static_cast<double>(bytes),
                         .level = intra_socket});
  }
  const FitResult clean = fit_rows(in_a_node);
  CHECK_FALSE(mentions(clean.warnings, "explain little"));
  CHECK(mentions({clean.next_measurement}, "each of two nodes"));
}

}  // namespace
}  // namespace collcast::testing
