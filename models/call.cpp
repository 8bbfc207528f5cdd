#include "models/call.hpp"

namespace collcast {

void require_between(const char* what, std::int64_t value, std::int64_t low, std::int64_t high) {
  if (value >= low && value <= high) return;
  throw Error(std::string(what) + " is " + std::to_string(value) + "; it must be from " +
              std::to_string(low) + " to the limit of " + std::to_string(high));
}

void Call::set_bytes(Bytes size, std::optional<Datatype> type) {
  require_between("bytes", size, 0, max_bytes);
  if (collective == Collective::barrier) size = 0;
  datatype = type.value_or(default_datatype(size));
  if (size % width_of(datatype) != 0) {
    throw Error("bytes: " + std::to_string(size) + " is not a whole number of " +
                name_of(datatype) + " elements; change the size or the datatype");
  }
  count = size / width_of(datatype);
}

void Call::check_call() const {
  require_between("ranks", ranks(), 1, max_ranks);
  require_between("ppn", layout.ranks_per_node, 1, max_ranks);
  require_between("ranks per socket", layout.ranks_per_socket, 0, max_ranks);
  require_between("groups", layout.groups, 1, max_groups_at_once);
  require_between("count", count, 0, max_bytes / width_of(datatype));
  require_between("root", root, 0, ranks() - 1);
}

double bus_bytes(Collective collective, Rank ranks, Bytes bytes) {
  const double factor = collective == Collective::allreduce ? 2 * (ranks - 1.0) / ranks
                        : is_sized_per_block(collective)    ? ranks - 1
                                                            : 1;
  return factor * static_cast<double>(bytes);
}

bool is_chosen_by_total(Collective collective) {
  return is_sized_per_block(collective) && collective != Collective::alltoall;
}

Bytes deciding_bytes(const Call& call) {
  const Bytes ranks = is_chosen_by_total(call.collective) ? call.ranks() : 1;
  return std::min(call.bytes(), max_bytes / ranks) * ranks;
}

}  // namespace collcast
