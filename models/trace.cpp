#include "models/trace.hpp"

namespace collcast {

const TraceEvent& TraceCursor::next() {
  ++number_;
  while (block_.empty()) {
    if (blocks_.empty())
      throw fault("the trace ends before MPI_Finalize, so the run or the file was cut short");
    try {
      block_ = take_block(blocks_, checks_);
    } catch (const Error& error) {
      throw fault(error.what());
    }
  }
  if (!take_event(block_, event_)) throw fault("the trace is damaged");
  return event_;
}

InputError TraceCursor::fault(const std::string& cause) const {
  return {{trace_->source},
          "rank " + std::to_string(rank_) + ", event " + std::to_string(number_) + ": " + cause};
}

}  // namespace collcast
