#include "probes/profiler/arguments.hpp"

#include "probes/profiler/record/record.hpp"

namespace collcast::profiler {
namespace {

/// Algorithms cut a buffer by the length of its elements, whatever their shape.
std::uint64_t checksum_of(Elements count, Bytes width) {
  return mix(count, count == 0 ? 0 : width);
}

}  // namespace

Described describe(const ProgramMpi& mpi, Collective collective, Buffer buffer, Op op) {
  const Bytes width = mpi.width_of(buffer.datatype);
  CallKind kind{.bytes = buffer.count * width, .collective = collective, .op = op};
  // A derived type's handle may come back as another derived type's, never as a named one's.
  thread_local std::pair<Word, ElementKind> latest(0, ElementKind::none);
  if (const Word type = mpi.handle(buffer.datatype); latest.first != type)
    latest = {type, mpi.element_of(type)};
  kind.element = latest.second;
  if (kind.element != ElementKind::derived) kind.element_bytes = static_cast<std::uint8_t>(width);
  return {kind, checksum_of(buffer.count, width)};
}

void add_other_buffer(const ProgramMpi& mpi, Described& call, Buffer other) {
  call.is_mixed = checksum_of(other.count, mpi.width_of(other.datatype)) != call.datatypes;
}

void add_ignored_buffer(const ProgramMpi& mpi, Described& call, Buffer ignored, Word own_datatype) {
  call.is_mixed = !mpi.is_placeholder(ignored.datatype) &&
                  mpi.handle(ignored.datatype) != mpi.handle(own_datatype);
  // Gather and Scatter get one rule for all sizes, and an in-place Alltoall ignores its rule.
  if (!call.is_mixed && call.kind.collective == Collective::allgather)
    call.datatypes = mix(call.datatypes, ignored.count * mpi.width_of(ignored.datatype));
}

}  // namespace collcast::profiler
