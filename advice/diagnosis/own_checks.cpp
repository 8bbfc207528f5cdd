#include <fmt/format.h>

#include <cmath>

#include "advice/diagnosis/checks.hpp"

namespace collcast::diagnosis {
namespace {

double size_ratio(const Sample& larger, const Sample& smaller) {
  return static_cast<double>(std::max<Bytes>(1, larger.bytes)) /
         static_cast<double>(std::max<Bytes>(1, smaller.bytes));
}

void object_by_size(Sample& sample, const Sample& other, double expected_us) {
  sample.object(
      {Ground::other_sizes, expected_us,
       fmt::format("{} takes {}, but {} takes only {}", format_bytes(sample.bytes),
                   in_us(sample.time_us), format_bytes(other.bytes), in_us(other.time_us))});
}

/// A short message could be padded to a longer one.
void check_against_longer(std::vector<Sample>& samples) {
  const Sample* fastest = nullptr;
  double fastest_us = HUGE_VAL;
  for (std::size_t index = samples.size(); index-- > 0;) {
    Sample& sample = samples[index];
    if (fastest != nullptr && sample.exceeds(fastest_us, notable_factor + fastest->spread))
      object_by_size(sample, *fastest, fastest_us);
    // One freak of a fast row must not condemn all before it, so the next has to bear it out.
    const Sample& next = samples[std::min(index + 1, samples.size() - 1)];
    const double time_us = std::max(sample.time_us, next.time_us / size_ratio(next, sample));
    if (time_us < fastest_us) std::tie(fastest, fastest_us) = std::pair(&sample, time_us);
  }
}

/// A long message could be sent as several shorter ones.
void check_against_shorter(std::vector<Sample>& samples) {
  // Leaving the cache, or a first handshake, can triple the cost of a byte from one size to the
  // next. Both can happen in one table.
  constexpr double tripling = 3;
  const double at_one_step = tripling * (hides_waiting(samples[0].row()) ? notable_factor : 1);
  const double over_all_sizes = tripling * at_one_step;
  const auto in_pieces_us = [&](std::size_t whole, std::size_t piece) {
    // Again, the row before has to bear a fast one out.
    const double piece_us = std::max(samples[piece].time_us, samples[piece - 1].time_us);
    return piece_us * size_ratio(samples[whole], samples[piece]);
  };
  std::size_t last_sound = 1;
  std::size_t cheapest = 1;
  for (std::size_t index = 2; index < samples.size(); ++index) {
    Sample& sample = samples[index];
    for (const auto& [piece, factor] :
         {std::pair(last_sound, at_one_step), {cheapest, over_all_sizes}}) {
      if (sample.exceeds(in_pieces_us(index, piece), factor))
        object_by_size(sample, samples[piece], in_pieces_us(index, piece));
    }
    if (sample.objection) continue;
    last_sound = index;
    if (in_pieces_us(index, index) < in_pieces_us(index, cheapest)) cheapest = index;
  }
}

/// Where time grows with size, a spike may be far off the line and yet hardly above the next row.
void check_spikes(std::vector<Sample>& samples) {
  for (std::size_t index = 1; index + 1 < samples.size(); ++index) {
    const Sample& before = samples[index - 1];
    const Sample& after = samples[index + 1];
    Sample& sample = samples[index];
    const double line_us =
        time_between({{before.bytes, before.time_us}, {after.bytes, after.time_us}}, sample.bytes)
            .value_or(HUGE_VAL);
    // A step up is about level with the next row.
    constexpr double above_a_step = 1.2;
    if (sample.time_us > above_a_step * after.time_us && sample.exceeds(line_us, notable_factor))
      object_by_size(sample, after, line_us);
  }
}

/// A handshake for short messages is a step on the flat part of the curve. A collective's
/// algorithms make such steps too, so there it counts only if the job moved a threshold.
void check_early_step(std::vector<Sample>& samples) {
  const Measurement& row = samples[0].row();
  const bool was_moved = !threshold_setting(row).empty();
  if (!was_moved && !row.is(Collective::pingpong)) return;
  const double latency_us = samples[0].time_us;
  const auto step = std::ranges::find_if(
      samples, [&](const Sample& sample) { return sample.exceeds(latency_us, notable_factor); });
  // No library's own eager limit is lower.
  if (step == samples.end() || (!was_moved && step->bytes > kibibyte)) return;
  const Sample& flat = *(step - 1);
  if (!step->exceeds(flat.time_us, notable_factor)) return;
  for (auto sample = step; sample != samples.end(); ++sample) {
    const double line_us =
        flat.time_us + samples.back().time_us / size_ratio(samples.back(), *sample);
    if (!sample->exceeds(line_us, notable_factor)) return;
    object_by_size(*sample, flat, line_us);
  }
}

bool is_uneven(const Sample& sample) {
  // Extra ranks beyond a power of two, or a linear algorithm's last, take up to twice as long.
  constexpr double uneven_factor = 2 * notable_factor;
  return std::ranges::all_of(sample.rows, [](const Measurement* row) {
    return ends_together(*row) && row->rank_times &&
           row->rank_times->max_us > uneven_factor * row->rank_times->min_us;
  });
}

struct Fabric {
  const char* name;
  double usual_us;  ///< For one short message.
  double most_us;
};

Fabric fabric_of(const Measurement& row) {
  // TCP between a cloud's virtual machines can take 100 µs, and so can launching a GPU's kernels.
  const Fabric any{"any cluster's network", 30, 200};
  if (row.gpu_buffers) return any;
  if (is_within_node(row) == true) return {"shared memory", 0.5, least_tcp_latency_us};
  const std::string transport = lower_case(row.transport);
  const bool is_rdma =
      std::ranges::any_of(std::array{"mlx", "verbs", "ib", "psm2", "opx", "cxi", "gni"},
                          [&](const char* name) { return transport.starts_with(name); });
  return is_rdma ? Fabric{"an RDMA fabric", 2, least_tcp_latency_us} : any;
}

/// Up a tree and down again; or twice round a ring, where such an algorithm may be running.
double most_steps(const Series& series) {
  const std::optional<Collective> collective = series.row().collective();
  if (!collective) return series.row().is(Collective::pingpong) ? 1 : 2;
  constexpr Rank large_job = 4096;
  const double ranks = series.row().ranks.value_or(large_job);
  const bool may_be_linear = series.is_forced || is_sized_per_block(*collective);
  return 2 * (may_be_linear ? ranks : std::max(1.0, std::ceil(std::log2(ranks))));
}

}  // namespace

void check_sizes(Series& series) {
  check_against_longer(series.samples);
  check_against_shorter(series.samples);
  check_spikes(series.samples);
  check_early_step(series.samples);
}

bool has_uneven_ranks(std::span<const Sample> samples) {
  return 2 * std::ranges::count_if(samples, is_uneven) > std::ssize(samples);
}

void check_rank_times(Series& series) {
  // A slow rank is slow at every size. At one or two, an algorithm may let some ranks go early.
  if (!has_uneven_ranks(series.samples)) return;
  for (Sample& sample : series.samples) {
    if (!is_uneven(sample)) continue;
    const RankTimes times = sample.row().rank_times.value_or(RankTimes{});
    const bool is_one_slow = times.max_us > notable_factor * times.mean_us;
    const double expected_us = is_one_slow ? times.mean_us : times.min_us;
    if (expected_us > 0 && sample.exceeds(expected_us, notable_factor)) {
      sample.object({Ground::rank_times, expected_us,
                     fmt::format("at {} the ranks take from {} to {}, and {} on average",
                                 format_bytes(sample.bytes), in_us(times.min_us),
                                 in_us(times.max_us), in_us(times.mean_us))});
    }
  }
}

void check_latency(Series& series) {
  const Sample& best = *std::ranges::min_element(series.samples, {}, &Sample::time_us);
  if (series.samples[0].bytes > short_message_bytes) return;
  const Fabric fabric = fabric_of(series.row());
  const double most_us = fabric.most_us * most_steps(series);
  if (best.time_us <= most_us) return;
  const double excess_us = best.time_us - fabric.usual_us * fewest_steps(series.row());
  for (Sample& sample : series.samples) {
    if (sample.exceeds(sample.time_us - excess_us, notable_factor)) {
      sample.object({Ground::physics, sample.time_us - excess_us,
                     fmt::format("no size takes under {}, where {} needs at most {}",
                                 in_us(best.time_us), fabric.name, in_us(most_us))});
    }
  }
}

std::vector<std::optional<double>> expected_from_other_sizes(const Series& series) {
  std::vector<Point> sound;
  for (const Sample& sample : series.samples) {
    if (!sample.objection) sound.push_back({sample.bytes, sample.time_us});
  }
  std::vector<std::optional<double>> expected;
  for (const Sample& sample : series.samples) {
    const auto after_below = std::ranges::lower_bound(sound, sample.bytes, {}, &Point::bytes);
    const auto above = std::ranges::upper_bound(sound, sample.bytes, {}, &Point::bytes);
    std::optional<double>& time_us = expected.emplace_back();
    if (after_below == sound.begin()) {
      // An end has one side only, which cannot better a time that was found sound.
      if (above != sound.end()) time_us = std::min(above->time_us, sample.time_us);
    } else if (above != sound.end()) {
      time_us = time_between({*(after_below - 1), *above}, sample.bytes);
    } else {
      const Point& last = *(after_below - 1);
      const Point before = after_below - 1 == sound.begin() ? Point{-1, 0} : *(after_below - 2);
      const double slope_us = std::max(0.0, last.time_us - before.time_us) /
                              static_cast<double>(last.bytes - before.bytes);
      time_us = last.time_us + slope_us * static_cast<double>(sample.bytes - last.bytes);
    }
  }
  return expected;
}

}  // namespace collcast::diagnosis
