#include "probes/profiler/large_counts.hpp"

#include <utility>

namespace collcast::profiler {
namespace {

/// In every function with such an array the communicator comes last, after any root.
int entries_of(char role, std::span<const Word> arguments, const ProgramMpi& mpi) {
  const Word communicator = arguments.back();
  if (role == 'l') return mpi.size_of(communicator);
  const bool is_ignored =
      (role == 's' && mpi.is_in_place(arguments[0])) ||
      (role == 'r' && !mpi.is_root(communicator, as_int(arguments[arguments.size() - 2])));
  return is_ignored ? 0 : mpi.peers_in(communicator);
}

}  // namespace

NarrowedCounts::NarrowedCounts(std::string_view roles, std::span<Word> arguments) {
  for (std::size_t index = 0; index < roles.size(); ++index) {
    Word& argument = arguments[index];
    if (roles[index] == 'n') narrowed(static_cast<std::int64_t>(argument));
    if (roles[index] == 'n' || roles[index] == '.') continue;
    const ProgramMpi* const mpi = ProgramMpi::find();
    fit_ = fit_ && mpi != nullptr;
    if (!fit_) return;
    std::vector<int>& array = arrays_.emplace_back();
    for (const std::int64_t count : std::span(as_pointer<const std::int64_t>(argument),
                                              entries_of(roles[index], arguments, *mpi)))
      array.push_back(narrowed(count));
    argument = reinterpret_cast<Word>(array.data());
  }
}

int NarrowedCounts::narrowed(std::int64_t count) {
  fit_ = fit_ && std::in_range<int>(count);
  return static_cast<int>(count);
}

}  // namespace collcast::profiler
