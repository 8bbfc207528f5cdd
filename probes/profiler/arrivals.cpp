#include "probes/profiler/arrivals.hpp"

#include <algorithm>

namespace collcast::profiler {

void Arrivals::post(MPI_Comm ranks, const CommonClock& clock) {
  if (calls_.empty() || !latest_s_.empty()) return;
  latest_s_.reserve(2 * calls_.size());
  for (Call& call : calls_) {
    const double time_s = call.left_s - call.entered_s;
    call.entered_s = clock.at(call.entered_s);
    call.left_s = call.entered_s + time_s;
    latest_s_.insert(latest_s_.end(), {call.entered_s, call.left_s});
  }
  PMPI_Iallreduce(MPI_IN_PLACE, latest_s_.data(), static_cast<int>(latest_s_.size()), MPI_DOUBLE,
                  MPI_MAX, ranks, &request_);
}

bool Arrivals::complete(double patience_s) {
  const double deadline_s = local_s() + patience_s;
  int is_done = 0;
  do {
    PMPI_Test(&request_, &is_done, MPI_STATUS_IGNORE);
  } while (is_done == 0 && local_s() < deadline_s);
  return is_done != 0;
}

double Arrivals::drain(const std::function<void(const CallKind&, const Amounts&)>& take) {
  double impossible_s = 0;
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    const auto& [kind, entered_s, left_s] = calls_[index];
    const double last_in_s = latest_s_.empty() ? entered_s : latest_s_[2 * index];
    const double last_out_s = latest_s_.empty() ? left_s : latest_s_[2 * index + 1];
    if (kind.collective == Collective::barrier ||
        (kind.collective == Collective::allreduce && kind.bytes > 0))
      impossible_s += std::max(0.0, last_in_s - left_s);
    take(kind, {1, static_cast<double>(kind.bytes), left_s - entered_s,
                std::min(last_in_s, left_s) - entered_s, last_out_s - last_in_s});
  }
  calls_.clear();
  latest_s_.clear();
  batch_ = std::min(longest_batch, 2 * batch_);
  return impossible_s;
}

}  // namespace collcast::profiler
