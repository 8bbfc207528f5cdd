#include "advice/applications/training/overlap.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace collcast {
namespace {

/// A kernel that waited for another starts within this time of its end.
constexpr double prompt_us = 20;
/// Traces round their times.
constexpr double tick_us = 0.01;

bool is_gradient(const TrainingCall& call) {
  return is_reduction(call.kind.collective.value_or(Collective::pingpong));
}

}  // namespace

Overlap::Overlap(const TrainingTrace& trace) : trace_(trace), ties_(trace.calls.size()) {
  find_exposed();
  std::map<std::int64_t, std::size_t> last_in_stream;
  for (std::size_t index = 0; index < ties_.size(); ++index) {
    const TrainingCall& call = trace.calls[index];
    Ties& ties = ties_[index];
    ties.ready_us = call.time.begin_us;
    const auto [last, is_first] = last_in_stream.try_emplace(call.stream, index);
    if (is_first) continue;
    const std::size_t before = std::exchange(last->second, index);
    ties.before = before;
    tie_to_computing(before, call.time.begin_us);
    if (call.time.begin_us > trace.calls[before].time.end_us + prompt_us) continue;
    // It stood in a queue, at the latest since the last kernel that could have made its data.
    const auto running =
        std::ranges::upper_bound(trace.computing, call.time.begin_us, {}, &Period::end_us);
    ties.ready_us = running == trace.computing.begin()
                        ? ties_[before].ready_us
                        : std::max(ties_[before].ready_us, std::prev(running)->end_us);
  }
  for (const auto& [stream, index] : last_in_stream) tie_to_computing(index, std::nullopt);
}

double Overlap::last_computing_end_us(double before_us) const {
  const auto next =
      std::ranges::lower_bound(trace_.computing, before_us - tick_us, {}, &Period::begin_us);
  return next == trace_.computing.begin() ? -HUGE_VAL : std::prev(next)->end_us;
}

void Overlap::find_exposed() {
  double covered_us = -HUGE_VAL;
  for (const TrainingCall& call : trace_.calls) {
    const Period own{std::clamp(covered_us, call.time.begin_us, call.time.end_us),
                     call.time.end_us};
    double open_us = own.length_us();
    for (auto busy = std::ranges::upper_bound(trace_.computing, own.begin_us, {}, &Period::end_us);
         busy != trace_.computing.end() && busy->begin_us < own.end_us; ++busy)
      open_us -= std::min(busy->end_us, own.end_us) - std::max(busy->begin_us, own.begin_us);
    exposed_us_.push_back(std::max(0.0, open_us));
    covered_us = std::max(covered_us, own.end_us);
  }
}

void Overlap::tie_to_computing(std::size_t index, std::optional<double> next_begin_us) {
  const TrainingCall& call = trace_.calls[index];
  Ties& ties = ties_[index];
  const double end_us = call.time.end_us;
  const double idle_from_us = last_computing_end_us(end_us);
  const auto resumes =
      std::ranges::lower_bound(trace_.computing, end_us - tick_us, {}, &Period::begin_us);
  const double pause_us = std::min(resumes == trace_.computing.end() ? HUGE_VAL : resumes->begin_us,
                                   next_begin_us.value_or(HUGE_VAL)) -
                          end_us;
  // The host leaves short gaps between kernels all the time, and a call may end in one by chance.
  constexpr double telling_share = 0.1;
  const double alone_us = end_us - idle_from_us;
  if (alone_us > telling_share * call.time.length_us() ||
      (alone_us > prompt_us && pause_us < prompt_us)) {
    ties.idle_from_us = idle_from_us;
    ties.needed_us = end_us;
    return;
  }
  // Gradients are needed when the step's computing ends. Anything else was fetched for the next
  // layer, which begins when the stream's next call is issued.
  const auto step = std::ranges::lower_bound(trace_.steps, end_us, {}, &Period::end_us);
  double needed_us = last_computing_end_us(step == trace_.steps.end() ? HUGE_VAL : step->end_us);
  if (step != trace_.steps.end()) needed_us = std::min(needed_us, step->end_us);
  if (!is_gradient(call) && next_begin_us > end_us + prompt_us)
    needed_us = std::min(needed_us, next_begin_us.value_or(HUGE_VAL));
  ties.needed_us = std::max(needed_us, end_us);
}

std::vector<double> Overlap::delays_us(const std::vector<double>& lengths_us,
                                       bool waits_early) const {
  struct Moment {
    double at_us;
    bool is_issue;
    std::size_t call;

    auto operator<=>(const Moment&) const = default;
  };
  const auto needed_us = [&](std::size_t index) {
    const TrainingCall& call = trace_.calls[index];
    return waits_early && !is_gradient(call) ? call.time.end_us : ties_[index].needed_us;
  };
  std::vector<Moment> moments;
  for (std::size_t index = 0; index < ties_.size(); ++index) {
    moments.push_back({ties_[index].ready_us, true, index});
    if (needed_us(index) > ties_[index].ready_us)
      moments.push_back({needed_us(index), false, index});
  }
  std::ranges::sort(moments, std::less<>());

  // All times here are how much later a thing happens than in the trace.
  std::vector<double> end_shifts_us(ties_.size());
  std::vector<double> delays_us(ties_.size());
  double shift_us = 0;
  std::optional<double> idle_from_us;
  double idle_until_us = 0;  // The new end of all that the present wait has covered.
  for (const auto& [at_us, is_issue, index] : moments) {
    const Ties& ties = ties_[index];
    const Period& time = trace_.calls[index].time;
    if (is_issue) {
      double begin_shift_us = shift_us + (ties.ready_us - time.begin_us);
      if (const std::optional<std::size_t> before = ties.before) {
        const double gap_us = time.begin_us - trace_.calls[*before].time.end_us;
        begin_shift_us =
            std::max(begin_shift_us, end_shifts_us[*before] - (gap_us > prompt_us ? gap_us : 0));
      }
      end_shifts_us[index] = begin_shift_us + lengths_us[index] - time.length_us();
      continue;
    }
    double new_shift_us = std::max(shift_us, end_shifts_us[index] - (at_us - time.end_us));
    if (ties.idle_from_us) {
      if (std::exchange(idle_from_us, ties.idle_from_us) != ties.idle_from_us)
        idle_until_us = *ties.idle_from_us + shift_us;
      new_shift_us = std::max(end_shifts_us[index], idle_until_us - at_us);
      idle_until_us = at_us + new_shift_us;
    } else if (idle_from_us && new_shift_us > shift_us) {
      idle_until_us = std::max(idle_until_us, at_us + new_shift_us);
    }
    delays_us[index] = new_shift_us - shift_us;
    shift_us = new_shift_us;
  }
  return delays_us;
}

}  // namespace collcast
