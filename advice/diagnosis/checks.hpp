#pragma once

#include <span>

#include "advice/diagnosis/diagnosis.hpp"
#include "advice/diagnosis/series.hpp"

// Each check adds an objection to the samples that it finds too slow.
namespace collcast::diagnosis {

// With what was given besides the log; in references.cpp.
void check_against_run(std::vector<Series>& all, const MeasurementSet& other, Diagnosis& notes);
void check_against_machine(std::vector<Series>& all, const DiagnosisOptions& options,
                           Diagnosis& notes);

// Within one table; in own_checks.cpp.
void check_sizes(Series& series);
void check_rank_times(Series& series);
void check_latency(Series& series);
/// What the table's other sizes, as far as they are sound, suggest for each.
std::vector<std::optional<double>> expected_from_other_sizes(const Series& series);

/// With other runs of the same call; in other_runs.cpp.
void check_between_runs(std::vector<Series>& all);

/// With other algorithms, collectives and rank counts in the log; in cross_checks.cpp.
void check_across_tables(std::vector<Series>& all);

/// The ranks' own times are far apart at most sizes, in a call where all wait for each other.
bool has_uneven_ranks(std::span<const Sample> samples);

/// A short message never takes this long on an RDMA fabric or in shared memory, and seldom less
/// over TCP.
constexpr double least_tcp_latency_us = 10;

/// Healthy logs differ by less where a library changes its algorithm or protocol.
constexpr double notable_factor = 2;

}  // namespace collcast::diagnosis
