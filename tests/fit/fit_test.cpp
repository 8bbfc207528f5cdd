#include "fit/fit.hpp"

#include <doctest/doctest.h>

#include "collectives/forecast/forecaster.hpp"
#include "data/presets.hpp"
#include "fit/validate.hpp"
#include "models/files/machine_file.hpp"
#include "tests/support/timings.hpp"

namespace collcast::testing {
namespace {

std::vector<Measurement> series_of(Kind kind, const std::function<double(double)>& time_us,
                                   const std::string& library = "") {
  std::vector<Measurement> rows;
  for (Bytes bytes = 1; bytes <= 4 * mebibyte; bytes = bytes * 5 / 4 + 1) {
    rows.push_back({.kind = kind,
                    .bytes = bytes,
                    .time_us = time_us(static_cast<double>(bytes)),
                    .level = inter_node,
                    .library = library});
  }
  return rows;
}

const Level& network_of(const FitResult& result) {
  return result.machine.levels[result.machine.level_or_nearest(inter_node)];
}

TEST_CASE("a curve with jumps both ways is recovered through noise and outliers") {
  const auto truth = [](double n) {
    return n <= 4040 ? 1 + 5e-4 * n : n <= 100'000 ? 6 + 2e-4 * n : 2 + 1e-4 * n;
  };
  for (const unsigned seed : {1, 2, 3}) {
    Dice dice(seed);
    std::vector<Measurement> rows = series_of(
        Collective::pingpong, [&](double n) { return truth(n) * std::exp(dice.normal(0.02)); });
    for (const std::size_t index : {9, 22, 40, 56}) rows[index].time_us *= 5;
    const FitResult result = fit_rows(rows);
    CHECK(result.outliers.size() == 4);
    for (const Bytes bytes : {8, 500, 3000, 6000, 50'000, 130'000, 1'000'000, 16'000'000}) {
      CAPTURE(bytes);
      CHECK(network_of(result).alpha_beta.at(bytes) ==
            doctest::Approx(truth(bytes)).epsilon(0.04).scale(0));
    }
    CHECK(fit_rows(rows, 1).models[0].median_error > 2 * result.models[0].median_error);
  }
}

TEST_CASE("LogGP's parameters are recovered from ping-pong, overhead and gap probes") {
  std::vector<Measurement> rows =
      series_of(Collective::pingpong, [](double n) { return 5.5 + (n - 1) * 0.006; });
  for (const auto& more : {series_of(Probe::gap, [](double n) { return 1 + (n - 1) * 0.006; }),
                           series_of(Probe::send_overhead, [](double) { return 1.5; }),
                           series_of(Probe::receive_overhead, [](double) { return 1.5; })}) {
    rows.insert(rows.end(), more.begin(), more.end());
  }
  const FitResult result = fit_rows(rows);
  REQUIRE(network_of(result).loggp.size() == 1);
  const LogGpSegment& loggp = network_of(result).loggp[0];
  CHECK(loggp.latency_us == doctest::Approx(2.5));
  CHECK(loggp.overhead_us == doctest::Approx(1.5));
  CHECK(loggp.gap_us == doctest::Approx(1));
  CHECK(loggp.gap_per_byte_us * 1e3 == doctest::Approx(6));
  CHECK(network_of(result).alpha_beta.segments[0].fixed_us == doctest::Approx(5.494));
  CHECK_FALSE(mentions(result.assumed, "inter_node.gap"));
}

TEST_CASE("an exchange whose last sizes jump is not continued at the slope of that jump") {
  const auto alone_us = [](double n) { return 20 + 0.08 * n; };
  std::vector<Measurement> rows = series_of(Collective::pingpong, alone_us);
  std::vector<Measurement> exchanges = series_of(Probe::exchange, alone_us);
  exchanges.rbegin()[0].time_us *= 2;
  exchanges.rbegin()[1].time_us *= 1.5;
  rows.insert(rows.end(), exchanges.begin(), exchanges.end());
  const FitResult result = fit_rows(rows);
  const SendRecv curves = network_of(result).sendrecv.value_or(SendRecv{});
  CHECK(curves.two_way.at(256 * mebibyte) / alone_us(256 * mebibyte) ==
        doctest::Approx(2).epsilon(0.02));
}

TEST_CASE("what a ping-pong cannot identify is assumed, and is not zero") {
  const FitResult result =
      fit_rows(series_of(Collective::pingpong, [](double n) { return 2 + 1e-4 * n; }));
  for (const char* parameter :
       {"inter_node.gap", "inter_node.send", "node.reduction", "intra_socket"})
    CHECK(mentions(result.assumed, parameter));
  const Prediction prediction =
      predict(result.machine, {.ranks = 64, .bytes = mebibyte, .algorithm = "recursive_doubling"});
  CHECK(prediction.forecasts[0].breakdown.reduction_us > 0);
  CHECK(mentions(prediction.assumed, "node.reduction"));
  CHECK(mentions(prediction.warnings, "beyond the 2 nodes"));
}

TEST_CASE("what a lone message takes more is paid once in a collective, and not in a ping-pong") {
  std::vector<Measurement> rows =
      series_of(Collective::pingpong, [](double n) { return 2 + n * 1e-4; });
  const Machine assumed = fit_rows(rows).machine;
  for (const auto& [bytes, time_us] : {std::pair(8, 0.7), {16, 0.6}, {32, 0.8}})
    rows.push_back({.kind = Probe::call_overhead, .bytes = bytes, .time_us = time_us});
  const Machine measured = fit_rows(rows).machine;
  CHECK_FALSE(measured.provenance.is_assumed("node.call"));
  const auto added_us = [&](const Request& request) {
    return predict(measured, request).forecasts.at(0).time_us -
           predict(assumed, request).forecasts.at(0).time_us;
  };
  CHECK(added_us({.ranks = 16, .bytes = 8, .algorithm = "recursive_doubling"}) ==
        doctest::Approx(0.7 - assumed.node.call_us));
  CHECK(added_us({.collective = Collective::pingpong, .bytes = 8}) == 0);
}

TEST_CASE("small jobs calibrate large ones, an anomaly does not bend them, and intervals widen") {
  Dice dice(5);
  std::vector<Measurement> rows = Campaign{{4, 8, 16}}.rows(dice);
  rows[16].time_us *= 5;
  const FitResult result = fit_rows(rows);
  REQUIRE(result.outliers.size() == 1);
  CHECK(result.outliers[0].bytes == rows[16].bytes);
  const Validation validation =
      validate(result.machine, {.measurements = Campaign{{256, 1024}}.rows(dice)});
  CHECK(validation.overall.median_error < 0.08);
  CHECK(validation.overall.coverage > 0.9);
  CHECK(validation.mean_regret.value_or(1) < 0.03);
  CHECK(validation.by_ranks[1].interval_width > validation.by_ranks[0].interval_width);
  CHECK(machine_to_text(fit_rows(rows).machine) == machine_to_text(result.machine));
}

TEST_CASE("an unknown library's default is inferred from its timings") {
  Dice dice(6);
  std::vector<Measurement> rows =
      series_of(Collective::pingpong, [](double n) { return 6 + 4e-4 * n; });
  for (Measurement row : Campaign{{8, 32}}.rows(dice)) {
    if (row.algorithm != (row.bytes < 256 * kibibyte ? "recursive_doubling" : "rabenseifner"))
      continue;
    row.algorithm = default_algorithm;
    row.library.clear();
    rows.push_back(row);
  }
  const Machine machine = fit_rows(rows).machine;
  const auto runs = [&](Bytes bytes) {
    return predict(machine, {.ranks = 32, .bytes = bytes, .algorithm = default_algorithm})
        .forecasts[0];
  };
  CHECK(runs(128 * kibibyte).effective_algorithm == "recursive_doubling");
  CHECK(runs(256 * kibibyte).effective_algorithm == "rabenseifner");
  CHECK(runs(mebibyte).note == "inferred from the timings");
}

TEST_CASE("a mean over ranks is compared with the forecast mean") {
  // In a binomial Reduce on 4 ranks, the ranks finish after 2, 1, 2 and 1 messages.
  const Measurement row{.kind = Collective::reduce,
                        .bytes = 8,
                        .time_us = 15,
                        .statistic = Statistic::mean,
                        .ranks = 4,
                        .algorithm = "binomial"};
  CHECK(validate(hockney_machine(10, 0), {.measurements = {row}}).overall.median_error ==
        doctest::Approx(0));
}

TEST_CASE("unlike runs are not pooled in silence") {
  const auto fast = [](double n) { return 1 + 1e-4 * n; };
  const std::vector<std::function<void(Measurement&)>> differences = {
      [](Measurement& row) { row.library = "MPICH 4.0"; },
      [](Measurement& row) { row.gpu_buffers = true; },
      [](Measurement& row) { row.nonblocking = true; },
      [](Measurement& row) { row.source.file = "tcp.txt"; }};
  for (const auto& make_unlike : differences) {
    std::vector<Measurement> rows = series_of(Collective::pingpong, fast, "Open MPI 4.1");
    for (std::size_t index = 0; index < 30; ++index) {
      rows.push_back(rows[index]);
      rows.back().time_us *= 20;
      make_unlike(rows.back());
    }
    const FitResult result = fit_rows(rows);
    CHECK(mentions(result.warnings, "unlike runs"));
    CHECK(network_of(result).alpha_beta.at(8) == doctest::Approx(fast(8)));
  }
}

TEST_CASE("every preset survives being written and read") {
  for (const std::string& name : machine_presets()) {
    Machine machine = preset_machine(name);
    for (const std::string& device : in_network_presets()) {
      add_in_network_preset(machine, device);
      CHECK(machine_to_text(parse_machine(machine_to_text(machine), name)) ==
            machine_to_text(machine));
    }
  }
}

}  // namespace
}  // namespace collcast::testing
