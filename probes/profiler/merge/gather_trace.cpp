#include "probes/profiler/merge/gather_trace.hpp"

#include <fstream>
#include <sstream>

namespace collcast::profiler {

Trace gather_trace(const std::string& folder, Rank ranks, const std::string& library) {
  Trace trace{"the run", library};
  for (Rank rank = 0; rank < ranks; ++rank) {
    std::ostringstream file;
    if (!(file << std::ifstream(folder + "/" + std::to_string(rank), std::ios::binary).rdbuf()))
      throw Error("rank " + std::to_string(rank) + " wrote no events");
    std::string_view bytes = file.view();
    const std::string host(take_block(bytes, true));
    trace.ranks.push_back({host, std::string(bytes)});
    for (TraceCursor cursor(trace, rank, true); cursor.next().call != TracedCall::finalize;) {
    }
  }
  return trace;
}

}  // namespace collcast::profiler
