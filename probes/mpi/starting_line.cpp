#include "probes/mpi/starting_line.hpp"

#include <limits>

#include "collectives/algorithms/patterns.hpp"
#include "probes/mpi/sampler.hpp"

namespace collcast::probe {
namespace {

constexpr int clock_tag = 101;
constexpr int readings = 5;
/// On a quicker network a barrier will do, and gives timings like those of OSU and IMB.
constexpr double slow_round_trip_us = 200;
/// Clocks drift apart by up to 50 parts in a million: a twentieth of a round trip in this many.
constexpr double round_trips_between_settings = 1000;

}  // namespace

StartingLine::StartingLine(const Communicator& ranks) : ranks_(ranks) {
  uses_clocks_ = set_clocks() > slow_round_trip_us;
}

/// Down a binomial tree, each rank reads its parent's clock, and believes the quickest answer.
double StartingLine::set_clocks() {
  double round_trip_us = ranks_.rank() == 0 ? 0 : std::numeric_limits<double>::infinity();
  for (int distance = 1; distance < ranks_.size(); distance *= 2) {
    const int peer = ranks_.rank() ^ distance;
    if (ranks_.rank() >= 2 * distance || peer >= ranks_.size()) continue;
    for (int reading = 0; reading < readings; ++reading) {
      double theirs_us = 0;
      if (ranks_.rank() < peer) {
        MPI_Recv(nullptr, 0, MPI_BYTE, peer, clock_tag, ranks_.handle(), MPI_STATUS_IGNORE);
        theirs_us = now_us() + offset_us_;
        MPI_Send(&theirs_us, 1, MPI_DOUBLE, peer, clock_tag, ranks_.handle());
        continue;
      }
      const double asked_us = now_us();
      MPI_Sendrecv(nullptr, 0, MPI_BYTE, peer, clock_tag, &theirs_us, 1, MPI_DOUBLE, peer,
                   clock_tag, ranks_.handle(), MPI_STATUS_IGNORE);
      if (const double took_us = now_us() - asked_us; took_us < round_trip_us) {
        round_trip_us = took_us;
        offset_us_ = theirs_us - (asked_us + took_us / 2);
      }
    }
  }
  round_trip_us = ranks_.largest(round_trip_us);
  // A short Allreduce takes at most two messages for each doubling of the ranks.
  notice_us_ = round_trip_us * log2_ceil(ranks_.size());
  set_again_us_ =
      ranks_.largest(now_us() + offset_us_) + round_trips_between_settings * round_trip_us;
  return round_trip_us;
}

double StartingLine::time_us(const std::function<void()>& action) {
  if (!uses_clocks_) {
    ranks_.synchronise();
    return probe::time_us(action);
  }
  double last_came_us = ranks_.largest(now_us() + offset_us_);
  if (last_came_us > set_again_us_) {
    set_clocks();
    last_came_us = ranks_.largest(now_us() + offset_us_);
  }
  pause_for(last_came_us + notice_us_ - offset_us_ - now_us());
  const double took_us = probe::time_us(action);
  // A rank that ends early must not send its next messages among those that are being timed.
  pause_for(notice_us_ - took_us);
  return took_us;
}

}  // namespace collcast::probe
