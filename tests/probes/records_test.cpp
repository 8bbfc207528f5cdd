#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>

#include "models/scratch_file.hpp"
#include "probes/profiler/merge/merge.hpp"
#include "probes/profiler/record/record.hpp"

namespace collcast::profiler {
namespace {

/// Two ranks on two nodes make Allreduces of 10 µs, a tenth of a second apart. Rank 1 comes 200 µs
/// late to each, and then broadcasts 50 µs after rank 0 has begun to wait for that.
struct TwoNodes {
  static constexpr int calls = 200;
  static constexpr std::uint64_t members = 7;

  ScratchFile scratch{std::filesystem::temp_directory_path() /
                      ("records-" + std::to_string(getpid()))};
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(scratch.path().c_str(), "w+b"),
                                                       std::fclose};

  /// The rank's clock is `ahead_s` ahead at first, and gains `drift`.
  void write(Rank rank, double ahead_s, double drift, RecordPart& part) const {
    std::minstd_rand dice(rank + 1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
    std::uniform_real_distribution<float> jitter_s(0, 1e-6);
    std::vector<Stamp> stamps;
    for (int call = 0; call < calls; ++call) {
      const auto own_s = [&](double after_s) {
        return ahead_s + (0.1 * call + after_s) * (1 + drift);
      };
      stamps.push_back({mix(call, 0), 8, own_s(rank * 200e-6),
                        (rank == 0 ? 210e-6F : 10e-6F) + jitter_s(dice), 1, 0,
                        Collective::allreduce});
      stamps.push_back({mix(call, 1), 8, own_s(0.05 + rank * 50e-6), rank == 0 ? 55e-6F : 1e-6F, 1,
                        0, Collective::bcast});
    }
    Snapshot snapshot{{.rank = rank,
                       .job_ranks = 2,
                       .host = {static_cast<char>('a' + rank)},
                       .clock = mix(rank, 0),
                       .total_s = 20,
                       .has_finished = true},
                      {{members, rank, 2}}};
    for (const Collective collective : {Collective::allreduce, Collective::bcast}) {
      TallyRow row{{.bytes = 8, .members = members, .collective = collective, .ranks = 2}};
      for (const Stamp& stamp : stamps) {
        if (stamp.collective == collective) row.amounts += {1, 8, stamp.time_s};
      }
      snapshot.rows.push_back(row);
    }
    part.write(snapshot, stamps);
  }
};

TEST_CASE_FIXTURE(TwoNodes, "waiting is found between clocks that differ and drift") {
  RecordPart first(fileno(file.get()), 0);
  RecordPart second(fileno(file.get()), 1);
  write(0, 1000, 0, first);
  write(1, 77, 50e-6, second);
  const Profile profile = merge_records(scratch.path()).value().profile;
  CHECK(profile.warnings.empty());
  const auto each_us = [](std::optional<double> seconds) { return seconds.value() / calls * 1e6; };
  // Means over both ranks, of which one waits.
  CHECK(std::abs(each_us(profile.entries.at(0).wait_s) - 100) < 1);
  CHECK(std::abs(each_us(profile.entries.at(0).span_s) - 10.5) < 1);
  CHECK(std::abs(each_us(profile.entries.at(1).wait_s) - 25) < 1);
  CHECK(std::abs(each_us(profile.entries.at(1).span_s) - 5) < 1);
}

TEST_CASE_FIXTURE(TwoNodes, "a write that is cut short leaves the snapshot before it") {
  RecordPart part(fileno(file.get()), 0);
  part.write({{.job_ranks = 1, .written_s = 1}}, {});
  part.write({{.job_ranks = 1, .written_s = 2}}, {});
  CHECK(part.read_snapshot().value().facts.written_s == 2);
  std::filesystem::resize_file(scratch.path(), std::filesystem::file_size(scratch.path()) - 1);
  CHECK(part.read_snapshot().value().facts.written_s == 1);
  CHECK(merge_records(scratch.path()).value().profile.is_partial == true);
}

}  // namespace
}  // namespace collcast::profiler
